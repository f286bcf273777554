FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin bylaw
# The whole image is the program, the few libraries that it loads, and the roots for a cluster with a public CA.
RUN mkdir /image \
 && cp target/release/bylaw /image/ \
 && cp --parents /etc/ssl/certs/ca-certificates.crt /image \
 && ldd /image/bylaw | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/bylaw"]
CMD ["run", "--rules", "/rules"]
