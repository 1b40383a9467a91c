//! A plain HTTPS server, for stand-ins of other programs.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// Serves with the pair that `zonespread dev-cert` put in the folder.
pub async fn serve_tls(listener: TcpListener, tls_folder: PathBuf, router: Router) {
    let chain = vec![CertificateDer::from_pem_file(tls_folder.join("tls.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(tls_folder.join("tls.key")).unwrap();
    #[allow(deprecated, reason = "it takes the one provider that is linked")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, service) = (tls.clone(), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            stream.set_nodelay(true).ok()?;
            http1::Builder::new().serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
        });
    }
}
