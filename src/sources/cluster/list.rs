//! The one lister, for the watches and for the commands. It hands out JSON, so that each caller parses only what it reads.

use http_body_util::BodyExt;
use hyper::header::{ACCEPT, HeaderValue};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::Client;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Error, call, send};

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
    /// It is no fault if the cluster lacks the kind, or forbids it.
    pub is_optional: bool,
    /// Its watch is renewed more often, so that one which has gone silent is noticed sooner.
    pub is_urgent: bool,
}

impl Collection {
    pub fn new(path: impl Into<String>, params: ListParams) -> Self {
        Self { path: path.into(), params, ..Self::default() }
    }

    /// `kind` is what the API server is asked to convert to, if only metadata is wanted.
    pub(super) fn accept<B>(&self, mut request: hyper::Request<B>, kind: &str) -> hyper::Request<B> {
        let converted = HeaderValue::try_from(format!("application/json;as={kind};g=meta.k8s.io;v=v1"));
        if let (true, Ok(value)) = (self.only_metadata, converted) {
            request.headers_mut().insert(ACCEPT, value);
        }
        request
    }

    /// Calls `on_item` with the kind and the JSON of each object.
    pub async fn list(
        &self,
        client: &Client,
        mut on_item: impl FnMut(&str, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut next = self.page(client, None, &mut on_item).await?.next;
        while next.is_some() {
            next = self.page(client, next, &mut on_item).await?.next;
        }
        Ok(())
    }

    /// The resourceVersion that the API server's storage is at. It costs a list of one object's metadata.
    pub(super) async fn newest_version(&self, client: &Client) -> Result<String, Error> {
        // With a selector, etcd is read until an object matches. But RBAC may allow a list only with a name.
        let field_selector = self.params.field_selector.clone().filter(|fields| fields.starts_with("metadata.name="));
        let params = ListParams { field_selector, limit: Some(1), ..ListParams::default() };
        let one = Self { only_metadata: true, ..Self::new(&self.path, params) };
        Ok(one.page(client, None, |_, _| Ok(())).await?.version)
    }

    /// One page. No item is handed out before the whole page has come, so a failed call can be made again.
    pub(super) async fn page(
        &self,
        client: &Client,
        continue_token: Option<String>,
        mut on_item: impl FnMut(&str, &str) -> Result<(), Error>,
    ) -> Result<PageEnd, Error> {
        #[derive(Deserialize)]
        struct Page<'a> {
            kind: String,
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }

        let limit = self.params.limit.or(Some(PAGE));
        let (path, params) = (&self.path, ListParams { continue_token, limit, ..self.params.clone() });
        let request = kube::core::Request::new(path).list(&params).map_err(|cause| Error::malformed(path, cause))?;
        let mut body = send(client, self.accept(request, "PartialObjectMetadataList")).await?.into_body();
        // Frame by frame: kube's `request_text` holds three copies of the page at its peak.
        let mut bytes = Vec::new();
        call(async {
            while let Some(frame) = body.frame().await {
                bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
            }
            Ok(())
        })
        .await?;
        let page: Page<'_> = serde_json::from_slice(&bytes).map_err(|cause| Error::malformed(path, cause))?;
        let kind = page.kind.strip_suffix("List").unwrap_or_default();
        for item in page.items.into_iter().flatten() {
            on_item(kind, item.get())?;
            // A list of every pod takes many seconds, and shares its thread.
            tokio::task::yield_now().await;
        }
        Ok(PageEnd {
            version: page.metadata.resource_version.unwrap_or_default(),
            next: page.metadata.continue_.filter(|token| !token.is_empty()),
        })
    }
}

pub(super) struct PageEnd {
    /// The resourceVersion of the whole list.
    pub version: String,
    /// The continue token of the next page, if there is one.
    pub next: Option<String>,
}
