ARG GO_IMAGE=docker.io/library/golang:1.26
ARG VERSION=0.2.0

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION
ENV CGO_ENABLED=0
RUN go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/iggybridge ./cmd/iggybridge \
    && mkdir /out/state

FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title=iggybridge org.opencontainers.image.version=${VERSION} org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /
COPY --from=build /out/iggybridge /usr/local/bin/
# Only checkpoint files are ever written. A new volume mounted here takes this folder's owner.
COPY --from=build --chown=65532:65532 /out/state /state
ENV PATH=/usr/local/bin BRIDGE_HTTP_ADDR=:8099 BRIDGE_STATE_DIR=/state
USER 65532:65532
EXPOSE 8099
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["/usr/local/bin/iggybridge", "health"]
ENTRYPOINT ["/usr/local/bin/iggybridge"]
