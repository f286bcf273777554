FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin bylaw
# The program and the few libraries that it loads are the whole image.
RUN mkdir /image \
 && cp target/release/bylaw /image/ \
 && ldd /image/bylaw | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/bylaw"]
CMD ["run", "--rules", "/rules"]
