VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
COMMIT ?= $(shell git describe --always --dirty --exclude '*' 2>/dev/null)
REPOSITORY ?= zonespread
IMAGE ?= $(REPOSITORY):$(VERSION)
BUILDER ?= $(firstword $(foreach tool,buildah podman,$(shell command -v $(tool))) docker)
BUILDAH ?= buildah
HELM ?= helm
ARCHITECTURES ?= amd64 arm64
PROFILE ?= dist
DIST ?= dist
PORT ?= 8443
ADMIN_PORT ?= 8080
ZONESPREAD := cargo run --locked --quiet --

.PHONY: run test test-kubelet test-autoscalers test-twins demo bench lint deny advisories install image generate
.PHONY: version dist archive images push-images sign chart push-chart sbom checksums notes
.NOTPARALLEL:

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

## Run the chart with the real Karpenter, Cluster Autoscaler and Kueue. Three variables name them: see docs/development.md.
test-autoscalers:
	cargo test --locked --test autoscalers -- --test-threads=1 --nocapture --skip twins::

## Run random days under the real Karpenter, with zonespread and with no webhook. ZONESPREAD_TEST_DAYS says how many.
test-twins:
	cargo test --locked --test autoscalers -- --nocapture twins::

## Start a control plane, and draw where pods land with and without zonespread.
demo:
	cargo test --locked --test demo

## Measure everything in docs/performance.md.
bench:
	cargo bench --locked --profile dist --bench load
	cargo bench --locked --profile dist --bench review
	cargo bench --locked --profile dist --bench simulate

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
# --all-targets leaves out the tests that `make test` does not run.
	cargo clippy --locked --test '*' -- --deny warnings
	shellcheck .ci/run .ci/package
	actionlint

## Check the dependencies' licences, duplicates and sources. It needs cargo-deny.
deny:
	cargo deny --locked check licenses bans sources

## Check the dependencies against the RustSec database, which it downloads.
advisories:
	cargo deny --locked check advisories

## Install the command line into ~/.cargo/bin.
install:
	ZONESPREAD_COMMIT=$(COMMIT) cargo install --locked --path .

## Build the image for this machine's architecture. BUILD_FLAGS go to the builder.
image:
	$(BUILDER) build --build-arg ZONESPREAD_COMMIT=$(COMMIT) $(BUILD_FLAGS) --tag $(IMAGE) .

## Write the files that are generated from the chart, the config's schema and the command line's help.
generate:
	ZONESPREAD_UPDATE=1 cargo test --locked --test chart knows_the_configs_fields
	$(HELM) template zonespread manifests/chart --namespace zonespread > manifests/zonespread.yaml.new
	{ echo '# Generated from the chart by `make generate`.'; cat manifests/zonespread.yaml.new; } > manifests/zonespread.yaml
	rm manifests/zonespread.yaml.new
	ZONESPREAD_UPDATE=1 cargo test --locked --test commands reference

# The steps of a release, in order. Each writes into DIST. REPOSITORY names the image, and CHARTS is an oci:// address.

version:
	@echo $(VERSION)

## What one machine can make with no registry: its archive and the chart, with checksums.
dist: archive chart checksums

## Pack the command line for this machine. On Linux it is static. PROFILE=dev makes a quick one, for trying.
archive: ARCHIVE = zonespread-$(VERSION)-$(shell rustc --print host-tuple)
archive: STAGE = $(DIST)/$(ARCHIVE)
archive: LINUX = $(findstring linux,$(ARCHIVE))
archive:
	ZONESPREAD_COMMIT=$(COMMIT) cargo rustc --locked --profile $(PROFILE) --bin zonespread -- \
	  $(if $(LINUX),-C target-feature=+crt-static) -C strip=symbols
	rm -rf '$(STAGE)' && mkdir -p '$(STAGE)/completions'
	cp LICENSE "$${CARGO_TARGET_DIR:-target}/$(PROFILE:dev=debug)/zonespread" '$(STAGE)'
	ln -s zonespread '$(STAGE)/kubectl-zonespread'
	for shell in bash zsh fish; do '$(STAGE)/zonespread' completions $$shell > '$(STAGE)'/completions/zonespread.$$shell || exit; done
	cd '$(DIST)' && tar $(if $(LINUX),--owner=0 --group=0,--uid 0 --gid 0) -czf $(ARCHIVE).tar.gz $(ARCHIVE) && rm -r $(ARCHIVE)

## Make one image of the Linux archives, one for each of ARCHITECTURES. An archive stands in for the Dockerfile's build
## stage, so this needs no base image and no emulator.
images:
	if $(BUILDAH) manifest inspect localhost/zonespread-release >/dev/null 2>&1; then $(BUILDAH) manifest rm localhost/zonespread-release; fi
	set -e; for architecture in $(ARCHITECTURES); do \
	  name=zonespread-$(VERSION)-$$(echo $$architecture | sed 's/amd64/x86_64/; s/arm64/aarch64/')-unknown-linux-gnu; \
	  tar -xzf '$(DIST)'/$$name.tar.gz -C '$(DIST)'; \
	  $(BUILDAH) build --quiet --platform linux/$$architecture --manifest localhost/zonespread-release \
	    --build-context build='$(DIST)'/$$name $(if $(SOURCE),--label org.opencontainers.image.source='$(SOURCE)') .; \
	  rm -r '$(DIST)'/$$name; \
	done

push-images:
	$(BUILDAH) manifest push --all $(PUSH_FLAGS) --digestfile '$(DIST)/image-digest' localhost/zonespread-release docker://$(IMAGE)

sign:
	cosign sign --yes --recursive $(SIGN_FLAGS) $(REPOSITORY)@$$(cat '$(DIST)/image-digest')

## Pack the chart so that it names REPOSITORY. It names no digest, which would win over a user's image.tag.
chart:
	rm -rf '$(DIST)/chart' && mkdir -p '$(DIST)' && cp -R manifests/chart '$(DIST)/chart'
	sed 's|^  repository: zonespread$$|  repository: $(REPOSITORY)|' manifests/chart/values.yaml > '$(DIST)/chart/values.yaml'
	$(HELM) package '$(DIST)/chart' --destination '$(DIST)'
	rm -r '$(DIST)/chart'

push-chart:
	$(HELM) push $(CHART_FLAGS) '$(DIST)/zonespread-$(VERSION).tgz' $(CHARTS)

## List the crates of Cargo.lock, which include those that only the tests use. It needs syft.
sbom:
	SYFT_CHECK_FOR_APP_UPDATE=false syft scan file:Cargo.lock --source-name zonespread --source-version $(VERSION) \
	  --output spdx-json='$(DIST)/zonespread-$(VERSION).spdx.json'

checksums:
	cd '$(DIST)' && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) zonespread-$(VERSION)[-.]* > SHA256SUMS

## The install line, and this version's part of the changelog.
notes:
	printf '```sh\n%s\n```\n\nThe image is `%s`.\n' \
	  'helm install zonespread $(CHARTS)/zonespread --version $(VERSION) -n zonespread --create-namespace' \
	  "$(IMAGE)@$$(cat '$(DIST)/image-digest')" > '$(DIST)/notes.md'
	awk '/^## / { inside = $$2 == "$(VERSION)"; next } inside' CHANGELOG.md >> '$(DIST)/notes.md'
