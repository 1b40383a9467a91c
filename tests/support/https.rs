//! A plain, blocking HTTP/1.1 client that can also misbehave.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection(BufReader<Box<dyn Stream>>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    Ok(stream)
}

impl Connection {
    pub fn plain(address: SocketAddr) -> io::Result<Self> {
        Ok(Self(BufReader::new(Box::new(dial(address)?))))
    }

    /// Shakes hands, trusting only the PEM `ca`.
    pub fn tls(address: SocketAddr, name: &str, ca: &[u8]) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca).flatten());
        #[allow(deprecated, reason = "it takes the one provider that is linked")]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let mut tls = ClientConnection::new(Arc::new(config), ServerName::try_from(name.to_owned()).unwrap()).unwrap();
        let mut stream = dial(address)?;
        tls.complete_io(&mut stream)?;
        Ok(Self(BufReader::new(Box::new(StreamOwned::new(tls, stream)))))
    }

    pub fn request(method: &str, path: &str, body: &[u8]) -> Vec<u8> {
        let head = format!("{method} {path} HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\n");
        [head.as_bytes(), format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
    }

    pub fn call(&mut self, method: &str, path: &str, body: &[u8]) -> io::Result<Reply> {
        self.send(&Self::request(method, path, body))?;
        self.reply()
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        let mut headers = String::new();
        while !headers.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut headers)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        headers.make_ascii_lowercase();
        let length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.0.read_exact(&mut body)?;
        let mut is_chunked = headers.contains("transfer-encoding: chunked");
        while is_chunked {
            let mut line = String::new();
            self.0.read_line(&mut line)?;
            let (start, size) = (body.len(), usize::from_str_radix(line.trim(), 16).unwrap());
            body.resize(start + size, 0);
            self.0.read_exact(&mut body[start..]).and_then(|()| self.0.read_exact(&mut [0; 2]))?;
            is_chunked = size > 0;
        }
        Ok(Reply { status: headers[9..12].parse().unwrap(), headers, body: String::from_utf8(body).unwrap() })
    }
}
