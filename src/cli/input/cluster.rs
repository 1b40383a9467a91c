//! The connection to the cluster, as plain blocking calls.

use std::cell::OnceCell;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::runtime::Runtime;

use crate::cli::Error;
use crate::cluster::call;
use crate::labels::syntax;
use crate::objects::{self, Object, Sink};

/// kubectl's own page size.
const PAGE: u32 = 500;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace that zonespread runs in [default: that of its registration]
    #[arg(long, value_name = "NAME", env = "ZONESPREAD_NAMESPACE", value_parser = namespace_name)]
    pub webhook_namespace: Option<String>,
    #[arg(skip)]
    connection: OnceCell<Connection>,
}

/// Whose pods a command looks at.
#[derive(clap::Args)]
pub struct Scope {
    /// Only this namespace [default: the context's; with files, all]
    #[arg(long, short, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(long, short = 'A')]
    pub all_namespaces: bool,
}

impl Scope {
    /// The namespace to list in the cluster, or `None` for all. As in kubectl, `-A` wins.
    pub fn in_cluster<'a>(&'a self, connection: &'a Connection) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.namespace.as_deref().unwrap_or(&connection.namespace))
    }

    /// The namespace to keep from files, or `None` for all.
    pub fn in_files(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }
}

/// The name goes into URLs.
pub fn namespace_name(name: &str) -> Result<String, &'static str> {
    syntax::is_dns_name(name).then(|| name.into()).ok_or("a namespace's name has lower-case letters, digits and '-'")
}

pub struct Connection {
    client: Client,
    runtime: Runtime,
    /// The context's namespace.
    pub namespace: String,
}

impl ClusterArgs {
    /// Reads the kubeconfig on the first call. A command that has all it needs in files never calls this.
    pub fn connect(&self) -> Result<&Connection, Error> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::Io { context: "cannot start the client".into(), cause })?;
        let (client, namespace) =
            runtime.block_on(self.client()).map_err(|cause| Error::Kubeconfig(cause.to_string()))?;
        Ok(self.connection.get_or_init(|| Connection { client, runtime, namespace }))
    }

    async fn client(&self) -> Result<(Client, String), Box<dyn std::error::Error>> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => Config::from_custom_kubeconfig(file, &options).await?,
            // A kubeconfig that was asked for and is unreadable must not send the command to another cluster.
            Err(error) if self.names_a_kubeconfig() => return Err(error.into()),
            Err(error) => Config::incluster().map_err(|_| error)?,
        };
        let namespace = config.default_namespace.clone();
        Ok((Client::try_from(config)?, namespace))
    }

    fn names_a_kubeconfig(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || std::env::var_os("KUBECONFIG").is_some()
    }
}

/// An answer, with the API server's `Warning` headers.
pub struct Reply {
    pub object: Value,
    pub warnings: Vec<String>,
}

impl Connection {
    /// The path of a kind's objects in one namespace, or in all.
    pub fn path(api: &str, namespace: Option<&str>, plural: &str) -> String {
        namespace.map_or_else(|| format!("{api}/{plural}"), |name| format!("{api}/namespaces/{name}/{plural}"))
    }

    /// `None` for an object that does not exist.
    pub fn get(&self, path: &str) -> Result<Option<Value>, Error> {
        match self.send("GET", path, None) {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(|reply| Some(reply.object)),
        }
    }

    pub fn get_as<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        self.get(path)?.map(serde_json::from_value).transpose().map_err(|cause| unreadable(path, cause))
    }

    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply, Error> {
        let request = hyper::Request::builder().method(method).uri(path).header("Content-Type", "application/json");
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = request.body(body.into()).map_err(|cause| unreadable(path, cause))?;
        let (head, bytes) = self.runtime.block_on(call(async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok((head, body.collect_bytes().await?))
        }))?;
        if !head.status.is_success() {
            let status = serde_json::from_slice(&bytes).unwrap_or_else(|_| {
                kube::core::Status::failure(String::from_utf8_lossy(&bytes).trim(), "").with_code(head.status.as_u16())
            });
            return Err(crate::cluster::Error::Refused(Box::new(status)).into());
        }
        let warnings =
            head.headers.get_all("Warning").iter().map(|text| String::from_utf8_lossy(text.as_bytes()).into());
        let object = serde_json::from_slice(&bytes).map_err(|cause| unreadable(path, cause))?;
        Ok(Reply { object, warnings: warnings.collect() })
    }

    /// Lists page by page, with progress where standard error is a terminal.
    pub fn list(&self, path: &str, params: ListParams, sink: &mut Sink<'_>) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Page<'a> {
            kind: String,
            metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }

        let style = ProgressStyle::with_template("reading {msg}: {human_pos}");
        let progress = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_message(path.rsplit('/').next().unwrap_or_default().to_owned())
            .with_finish(ProgressFinish::AndClear);
        let mut params = params.limit(PAGE);
        loop {
            progress.tick();
            let request = kube::core::Request::new(path).list(&params).map_err(|cause| unreadable(path, cause))?;
            let text = self.runtime.block_on(call(self.client.request_text(request)))?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(|cause| unreadable(path, cause))?;
            let kind = page.kind.strip_suffix("List").unwrap_or_default();
            for item in page.items.unwrap_or_default() {
                objects::offer(item.get(), kind, sink).map_err(|cause| unreadable(path, cause))?;
                progress.inc(1);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// A short list, whole.
    pub fn list_as<T: serde::de::DeserializeOwned>(&self, path: &str, params: ListParams) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        self.list(path, params, &mut |object: Object<'_>| object.parse().map(|item| all.push(item)))?;
        Ok(all)
    }
}

fn unreadable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::Input { origin: path.into(), cause: cause.to_string() }
}
