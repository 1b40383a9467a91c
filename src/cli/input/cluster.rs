//! The connection to the cluster, as plain blocking calls.

use std::cell::OnceCell;
use std::path::PathBuf;

use crate::cli::Error;
use crate::model::labels::syntax;
use crate::sources::cluster::client::Connection;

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

impl ClusterArgs {
    /// Reads the kubeconfig on the first call. A command that has all it needs in files never calls this.
    pub fn connect(&self) -> Result<&Connection, Error> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection);
        }
        let opened = Connection::open(self.kubeconfig.as_deref(), self.context.as_deref());
        let connection = opened.map_err(|cause| Error::Kubeconfig(cause.to_string()))?;
        Ok(self.connection.get_or_init(|| connection))
    }
}
