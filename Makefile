VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
COMMIT ?= $(shell git describe --always --dirty --exclude '*' 2>/dev/null)
IMAGE ?= zonespread:$(VERSION)
BUILDER ?= $(firstword $(foreach tool,buildah podman,$(shell command -v $(tool))) docker)
HELM ?= helm
PROFILE ?= dist
DIST ?= dist
PORT ?= 8443
ADMIN_PORT ?= 8080
ZONESPREAD := cargo run --locked --quiet --

.PHONY: run test test-kubelet test-autoscalers demo bench lint install image dist generate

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

## Run the chart under a real kubelet and containerd. Needs Linux and root: see docs/development.md.
test-kubelet:
	cargo test --locked --test kubelet

## Run the chart with the real Karpenter and Cluster Autoscaler. Two variables name them: see docs/development.md.
test-autoscalers:
	cargo test --locked --test autoscalers -- --test-threads=1 --nocapture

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
	cargo clippy --locked --all-targets -- --deny warnings
# --all-targets leaves out the tests that `make test` does not run.
	cargo clippy --locked --test '*' -- --deny warnings
	shellcheck .ci/run .ci/package

## Install the command line into ~/.cargo/bin.
install:
	ZONESPREAD_COMMIT=$(COMMIT) cargo install --locked --path .

## Build the image. BUILD_FLAGS go to the builder.
image:
	$(BUILDER) build --build-arg ZONESPREAD_COMMIT=$(COMMIT) $(BUILD_FLAGS) --tag $(IMAGE) .

## Pack the static command line and the chart into DIST, with checksums. PROFILE=dev makes a quick one, for trying.
dist: ARCHIVE = zonespread-$(VERSION)-$(shell rustc --print host-tuple)
dist: STAGE = $(DIST)/$(ARCHIVE)
dist:
	ZONESPREAD_COMMIT=$(COMMIT) cargo rustc --locked --profile $(PROFILE) --bin zonespread -- -C target-feature=+crt-static -C strip=symbols
	rm -rf '$(STAGE)' && mkdir -p '$(STAGE)/completions'
	cp LICENSE "$${CARGO_TARGET_DIR:-target}/$(PROFILE:dev=debug)/zonespread" '$(STAGE)'
	ln -s zonespread '$(STAGE)/kubectl-zonespread'
	for shell in bash zsh fish; do '$(STAGE)/zonespread' completions $$shell > '$(STAGE)'/completions/zonespread.$$shell || exit; done
	$(HELM) package manifests/chart --destination '$(DIST)'
	cd '$(DIST)' && tar --owner=0 --group=0 -czf $(ARCHIVE).tar.gz $(ARCHIVE) && rm -r $(ARCHIVE) \
	  && sha256sum $(ARCHIVE).tar.gz zonespread-$(VERSION).tgz > SHA256SUMS

## Write the files that are generated from the chart, the config's schema and the command line's help.
generate:
	ZONESPREAD_UPDATE=1 cargo test --locked --test chart knows_the_configs_fields
	$(HELM) template zonespread manifests/chart --namespace zonespread > manifests/zonespread.yaml.new
	{ echo '# Generated from the chart by `make generate`.'; cat manifests/zonespread.yaml.new; } > manifests/zonespread.yaml
	rm manifests/zonespread.yaml.new
	ZONESPREAD_UPDATE=1 cargo test --locked --test commands reference
