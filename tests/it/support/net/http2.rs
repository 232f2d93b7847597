//! A real nginx that speaks HTTP/2 in front of a [`TestNet`], as GitHub's servers do.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::daemon::{self, Daemon};
use super::{Authority, TestNet};

pub struct Http2Front {
    _daemon: Daemon,
    folder: TempDir,
}

impl Http2Front {
    /// Takes over the routes of the hosts that `net` has so far, under nginx's `directives`.
    pub fn start(net: &TestNet, directives: &str) -> Option<Self> {
        let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/nginx/sbin");
        let program = daemon::find("nginx", &installed)?;
        let folder = TempDir::new().unwrap();
        let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let address = daemon::free_address();
        let routes = net.settings().route;
        let hosts = Vec::from_iter(routes.iter().map(|route| route.host.as_str()));
        let authority = Authority::generate();
        let (certificate, key) = authority.issue(&hosts);
        std::fs::write(net.ca_file(), authority.pem()).unwrap();
        net.sites.lock().unwrap().front = Some(address);
        write("server.pem", &(certificate + &key));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path .;"))
            .concat();
        // Only root is asked for a user, and the default one may not exist.
        let config = format!(
            "daemon off; master_process off; user root; pid pid; events {{}}
            http {{
                {temporary} {directives}
                log_format seen '$host $server_protocol';
                server {{
                    listen {address} ssl http2;
                    ssl_certificate server.pem;
                    ssl_certificate_key server.pem;
                    access_log requests seen;
                    location / {{
                        proxy_pass https://{};
                        proxy_set_header Host $host;
                        proxy_ssl_name $host;
                        proxy_ssl_server_name on;
                        proxy_ssl_protocols TLSv1.3;
                        proxy_buffering off;
                    }}
                }}
            }}",
            net.server.address()
        );
        write("nginx.conf", &config);
        let mut command = Command::new(program);
        command
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path());
        Some(Self {
            _daemon: Daemon::start(&mut command, &folder.path().join("log"), &[address]),
            folder,
        })
    }

    /// The HTTP versions of the answered requests to `host`.
    pub fn versions(&self, host: &str) -> Vec<String> {
        let log = std::fs::read_to_string(self.folder.path().join("requests")).unwrap();
        let versions = log.lines().filter_map(|line| line.strip_prefix(host));
        Vec::from_iter(BTreeSet::from_iter(versions.map(|rest| rest.trim().into())))
    }
}
