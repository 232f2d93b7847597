//! A Python package index at `https://index.test/simple/`, and npm's at `/npm/`.

use serde_json::{Value, json};

use super::{Response, TestNet};
use crate::support::packages::Tree;
use crate::support::world::text;

impl TestNet {
    /// Lists `url` as the one file of the package `name`.
    pub fn serve_listing(&self, name: &str, url: &str) {
        let listing = format!(
            "<!DOCTYPE html><a href=\"{url}\">{}</a>",
            url.rsplit('/').next().unwrap()
        );
        self.serve(
            &format!("https://index.test/simple/{name}/"),
            Response::ok(listing).header("Content-Type", "text/html"),
        );
    }

    /// Serves `waves`, whose `height` is 2, and whose install script would leave the file `built`.
    pub fn serve_node_package(&self) {
        let manifest = json!({ "name": "waves", "version": "3.0.1", "bin": { "wave": "cli.js" }, "scripts": { "postinstall": "echo > built" } });
        let files = Tree::new()
            .file("package/cli.js", "console.log('waving')")
            .file("package/index.js", "exports.height = 2;");
        self.serve_tarball(manifest, files);
    }

    /// Serves the one version of the Node package that has `manifest` and `files`.
    pub fn serve_tarball(&self, mut manifest: Value, files: Tree) {
        let name = text(&manifest["name"]).to_owned();
        let version = text(&manifest["version"]).to_owned();
        let url = format!("https://index.test/npm/{name}-{version}.tgz");
        let tarball = files.file("package/package.json", manifest.to_string());
        self.serve(&url, Response::ok(tarball.tar_gz()));
        manifest["dist"] = json!({ "tarball": url });
        self.serve(
            &format!("https://index.test/npm/{name}"),
            Response::json(&json!({ "name": name, "versions": { version: manifest } })),
        );
    }

    /// Serves version 1.2 of a module whose `NAME` is `name`, with its wheel on `host`.
    pub fn serve_wheel(&self, host: &str, name: &str, more_metadata: &str) {
        self.serve_as_wheel(host, name, &Tree::wheel(name, more_metadata));
    }

    /// Serves the files of `wheel` as version 1.2 of `name`.
    pub fn serve_as_wheel(&self, host: &str, name: &str, wheel: &Tree) {
        let url = format!("https://{host}/{name}-1.2-py3-none-any.whl");
        // uv asks with HEAD first, which this server answers with a body.
        self.serve(
            &url,
            Response::ok(wheel.zip()).header("Connection", "close"),
        );
        self.serve_listing(name, &url);
    }
}

impl Tree {
    /// The files of version 1.2 of a module whose `NAME` is `name`.
    pub fn wheel(name: &str, more_metadata: &str) -> Self {
        let info = format!("{name}-1.2.dist-info");
        Self::new()
            .file(&format!("{name}.py"), format!("NAME = {name:?}"))
            .file(
                &format!("{info}/METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n{more_metadata}"),
            )
            .file(
                &format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            )
            .file(&format!("{info}/RECORD"), "")
    }
}
