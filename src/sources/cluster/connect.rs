//! From a kubeconfig to a client, for the server and for the commands.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use hyper::Uri;
use hyper::header::{DATE, HeaderValue, USER_AGENT};
use kube::client::{ClientBuilder, DynBody, RustlsTlsError};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::BoxError;
use tower::util::{MapErrLayer, MapResponseLayer};

use super::{innermost, watch};
use crate::live::clock;

const AGENT: &str = concat!("zonespread/", env!("CARGO_PKG_VERSION"));
/// Shorter than a call's own deadline, so that the error can say whom we were dialling.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the client: {0}")]
    Runtime(#[from] std::io::Error),
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error(
        "the kubeconfig's client certificate is X.509 v1, as MicroK8s issues, and only v3 is supported: \
         use a token, or a certificate from a CertificateSigningRequest"
    )]
    CertificateVersion,
    #[error("the kubeconfig's client certificate is not valid: {0}")]
    Certificate(rustls::CertificateError),
    #[error(transparent)]
    Client(kube::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            // kube blames the key for whatever rustls finds wrong with the pair.
            kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(rustls::Error::InvalidCertificate(cause))) => {
                // rustls has no variant for it, and passes on webpki's.
                let is_old = cause.to_string().contains("UnsupportedCertVersion");
                if is_old { Self::CertificateVersion } else { Self::Certificate(cause) }
            }
            other => Self::Client(other),
        }
    }
}

/// Finds the cluster as kubectl does.
pub async fn find(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Config, Error> {
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    let is_named = kubeconfig.is_some() || context.is_some() || std::env::var_os("KUBECONFIG").is_some();
    match kubeconfig.map_or_else(read_listed, Kubeconfig::read_from) {
        Ok(file) => Ok(Config::from_custom_kubeconfig(file, &options).await?),
        // A kubeconfig that was asked for and is unreadable must not send the command to another cluster.
        Err(error) if is_named => Err(error.into()),
        Err(error) => Ok(Config::incluster().map_err(|_| error)?),
    }
}

/// The files in `KUBECONFIG`. kubectl skips those that do not exist, and kube's own reader stops at the first.
fn read_listed() -> Result<Kubeconfig, KubeconfigError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let found = std::env::split_paths(&listed).map(Kubeconfig::read_from).filter(
        |read| !matches!(read, Err(KubeconfigError::ReadConfig(cause, _)) if cause.kind() == ErrorKind::NotFound),
    );
    // With none left, kube names the first that is missing, or reads `~/.kube/config` if none was listed.
    found.reduce(|merged, next| merged?.merge(next?)).unwrap_or_else(Kubeconfig::read)
}

/// The client of `serve`. Its default namespace is the pod's own, or the context's.
pub async fn for_server() -> Result<Client, Error> {
    let mut config = find(None, None).await.or_else(|error| Config::incluster().map_err(|_| error))?;
    // The watches have their own backoff, and a review has no time for retries.
    config.default_retry = false;
    // A NAT that forgets us silences the idle connections along with the watches. This closes those too, so that a
    // watch which starts again does not try each in turn: that kept a cordon from us for 118 s.
    (config.read_timeout, config.reset_reader_on_write) = (Some(watch::LONGEST_SILENCE), true);
    client(config)
}

pub fn client(mut config: Config) -> Result<Client, Error> {
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let proxy = config.proxy_url.as_ref().map(without_password);
    let name_proxy = MapErrLayer::new(move |error: BoxError| match &proxy {
        Some(proxy) if error.is::<hyper_util::client::legacy::Error>() => {
            format!("{}, through the proxy {proxy} (from HTTPS_PROXY, or the kubeconfig)", innermost(&*error)).into()
        }
        _ => error,
    });
    let set_clock = MapResponseLayer::new(|response: hyper::Response<Box<DynBody>>| {
        response.headers().get(DATE).and_then(|date| date.to_str().ok()).into_iter().for_each(clock::hear);
        response
    });
    Ok(ClientBuilder::try_from(config)?.with_layer(&name_proxy).with_layer(&set_clock).build())
}

fn without_password(proxy: &Uri) -> String {
    let address = proxy.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    format!("{}://{}", proxy.scheme_str().unwrap_or("http"), address.unwrap_or_default())
}
