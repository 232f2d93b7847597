//! A Python package index at `https://index.test/simple/`, and npm's at `/npm/`.

use serde_json::json;

use super::{Response, TestNet};
use crate::support::packages::Tree;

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
        let tarball = Tree::new()
            .file("package/package.json", manifest.to_string())
            .file("package/cli.js", "console.log('waving')")
            .file("package/index.js", "exports.height = 2;");
        self.serve(
            "https://index.test/npm/waves-3.0.1.tgz",
            Response::ok(tarball.tar_gz()),
        );
        let mut version = manifest;
        version["dist"] = json!({ "tarball": "https://index.test/npm/waves-3.0.1.tgz" });
        self.serve(
            "https://index.test/npm/waves",
            Response::json(&json!({ "name": "waves", "versions": { "3.0.1": version } })),
        );
    }

    /// Serves version 1.2 of a module whose `NAME` is `name`, with its wheel on `host`.
    pub fn serve_wheel(&self, host: &str, name: &str, more_metadata: &str) {
        let (url, info) = (
            format!("https://{host}/{name}-1.2-py3-none-any.whl"),
            format!("{name}-1.2.dist-info"),
        );
        let wheel = Tree::new()
            .file(&format!("{name}.py"), format!("NAME = {name:?}"))
            .file(
                &format!("{info}/METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n{more_metadata}"),
            )
            .file(
                &format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            )
            .file(&format!("{info}/RECORD"), "");
        // uv asks with HEAD first, which this server answers with a body.
        self.serve(
            &url,
            Response::ok(wheel.zip()).header("Connection", "close"),
        );
        self.serve_listing(name, &url);
    }
}
