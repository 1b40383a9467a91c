//! The one lister, for the watches and for the commands. It hands out JSON, so that each caller parses only what it reads.

use hyper::header::{ACCEPT, HeaderValue};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::Client;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Error, call};

/// A page is held whole, so this bounds the memory that a list of any length takes.
const PAGE: u32 = 250;

/// The objects of one kind that a list or a watch is about.
#[derive(Clone, Default)]
pub struct Collection {
    /// Such as `/api/v1/nodes`.
    pub path: String,
    pub params: ListParams,
    /// Asks the API server to leave out everything but `metadata`.
    pub only_metadata: bool,
}

impl Collection {
    pub fn new(path: impl Into<String>, params: ListParams) -> Self {
        Self { path: path.into(), params, only_metadata: false }
    }

    /// `kind` is what the API server is asked to convert to, if only metadata is wanted.
    pub(super) fn accept<B>(&self, mut request: hyper::Request<B>, kind: &str) -> hyper::Request<B> {
        let converted = HeaderValue::try_from(format!("application/json;as={kind};g=meta.k8s.io;v=v1"));
        request.headers_mut().extend(converted.ok().filter(|_| self.only_metadata).map(|value| (ACCEPT, value)));
        request
    }

    /// Calls `on_item` with the kind and the JSON of each object, and returns the list's resourceVersion.
    pub async fn list(
        &self,
        client: &Client,
        mut on_item: impl FnMut(&str, &str) -> Result<(), Error>,
    ) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Page<'a> {
            kind: String,
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }

        let (path, mut params) = (&self.path, self.params.clone().limit(PAGE));
        loop {
            let request =
                kube::core::Request::new(path).list(&params).map_err(|cause| Error::malformed(path, cause))?;
            let text = call(client.request_text(self.accept(request, "PartialObjectMetadataList"))).await?;
            let page: Page<'_> = serde_json::from_str(&text).map_err(|cause| Error::malformed(path, cause))?;
            let kind = page.kind.strip_suffix("List").unwrap_or_default();
            page.items.into_iter().flatten().try_for_each(|item| on_item(kind, item.get()))?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }
}
