//! The commands' connection to the cluster, as plain blocking calls.

use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kube::Client;
use kube::api::ListParams;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::list::Collection;
use super::{Error, call, connect, send};
use crate::manifest::objects::{self, Object, Sink};

pub struct Connection {
    client: Client,
    runtime: Runtime,
    /// The context's namespace.
    pub namespace: String,
}

/// An answer, with the text of the API server's `Warning` headers.
pub struct Reply {
    pub object: Value,
    pub warnings: Vec<String>,
}

impl Connection {
    /// Finds the cluster as kubectl does.
    pub fn open(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, connect::Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(async { connect::client(connect::find(kubeconfig, context).await?) })?;
        Ok(Self { namespace: client.default_namespace().into(), client, runtime })
    }

    /// `None` for an object that does not exist.
    pub fn get(&self, path: &str) -> Result<Option<Value>, Error> {
        match self.send("GET", path, None) {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(|reply| Some(reply.object)),
        }
    }

    pub fn get_as<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        self.get(path)?.map(serde_json::from_value).transpose().map_err(|cause| Error::malformed(path, cause))
    }

    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply, Error> {
        let request = hyper::Request::builder().method(method).uri(path).header("Content-Type", "application/json");
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = request.body(body).map_err(|cause| Error::malformed(path, cause))?;
        let (head, body) = self.runtime.block_on(send(&self.client, request))?.into_parts();
        let bytes = self.runtime.block_on(async { call(body.collect_bytes()).await })?;
        let warnings = head.headers.get_all("Warning").iter().map(|header| {
            // As in `299 - "the text"`, with a backslash before each quote in it.
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.splitn(3, ' ').nth(2).and_then(|quoted| serde_json::from_str(quoted).ok());
            quoted.unwrap_or_else(|| header.into())
        });
        let object = serde_json::from_slice(&bytes).map_err(|cause| Error::malformed(path, cause))?;
        Ok(Reply { object, warnings: warnings.collect() })
    }

    /// Lists page by page, with progress where standard error is a terminal.
    pub fn list(&self, path: &str, params: ListParams, sink: &mut Sink<'_>) -> Result<(), Error> {
        let style = ProgressStyle::with_template("reading {msg}: {human_pos}");
        let progress = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_message(path.rsplit('/').next().unwrap_or_default().to_owned())
            .with_finish(ProgressFinish::AndClear);
        progress.tick();
        let on_item = |kind: &str, json: &str| {
            progress.inc(1);
            objects::offer(json, kind, sink).map_err(|cause| Error::malformed(path, cause))
        };
        self.runtime.block_on(Collection::new(path, params).list(&self.client, on_item))
    }

    /// A short list, whole.
    pub fn list_as<T: serde::de::DeserializeOwned>(&self, path: &str, params: ListParams) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        self.list(path, params, &mut |object: Object<'_>| Ok(object.parse().map(|item| all.push(item))?))?;
        Ok(all)
    }
}
