VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= zonespread:$(VERSION)
BUILDER ?= $(firstword $(foreach tool,buildah podman,$(shell command -v $(tool))) docker)
HELM ?= helm
PORT ?= 8443
ADMIN_PORT ?= 8080
ZONESPREAD := cargo run --locked --quiet --

.PHONY: run test demo bench lint image generate

## Serve the example config on loopback. Needs only Rust.
run:
	cargo build --locked
	@$(ZONESPREAD) dev-cert --force certs/dev
	@printf '\nIn another terminal, from this folder:\n\n  %s\n\n' \
	  'curl -sS --cacert certs/dev/ca.crt -H "Content-Type: application/json" -d @manifests/examples/review.json https://127.0.0.1:$(PORT)/mutate'
	@printf 'The patch is in base64. To read it, add:  | jq -r .response.patch | base64 -d\n\n'
	@$(ZONESPREAD) serve --config manifests/examples/config --listen 127.0.0.1:$(PORT) \
	  --admin-listen 127.0.0.1:$(ADMIN_PORT) --tls-cert certs/dev/tls.crt --tls-key certs/dev/tls.key

## Run every test, those on a real control plane included.
test:
	cargo test --locked --no-fail-fast

## Start a control plane, and draw where pods land with and without zonespread.
demo:
	cargo test --locked --test demo

## Measure everything in docs/performance.md.
bench:
	cargo bench --locked --bench load
	cargo bench --locked --bench review
	cargo bench --locked --bench simulate

lint:
	cargo fmt --check
	cargo check --locked
	cargo clippy --locked --all-targets -- --deny warnings
	shellcheck .ci/run .ci/package

## Build the image. BUILD_FLAGS go to the builder.
image:
	$(BUILDER) build $(BUILD_FLAGS) --tag $(IMAGE) .

## Write the files that are generated from the chart and from the command line's help.
generate:
	$(HELM) template zonespread manifests/chart --namespace zonespread > manifests/zonespread.yaml.new
	{ echo '# Generated from the chart by `make generate`.'; cat manifests/zonespread.yaml.new; } > manifests/zonespread.yaml
	rm manifests/zonespread.yaml.new
	ZONESPREAD_UPDATE=1 cargo test --locked --test commands reference
