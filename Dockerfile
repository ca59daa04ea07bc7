# Both bases exist for amd64 and arm64. tests/packaging.rs runs the RUN line outside a container.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo install --locked --path . --root out

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/out/bin/wavegate /usr/local/bin/wavegate
COPY LICENSE /usr/share/doc/wavegate/LICENSE
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/wavegate"]
CMD ["run", "--http-addr=0.0.0.0:8080"]
