FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
ARG ZONESPREAD_COMMIT
# Naming the target keeps the static flag away from procedural macros, which cannot be built with it.
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS='-C target-feature=+crt-static' cargo build --profile dist --locked --target "$target" \
 && cp "target/$target/dist/zonespread" /zonespread

FROM scratch
COPY --from=build /zonespread /zonespread
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/zonespread"]
CMD ["serve"]
