# Not run: the project's tests have no container engine. From the root:
#   docker build -f gateway/packaging/Dockerfile -t sluice .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X github.com/sluice-cdc/sluice/gateway/internal/admin/api.version=$VERSION" \
      -o /out/sluice ./gateway/cmd/sluice \
    && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/sluice /usr/bin/sluice
COPY --from=build --chown=nonroot:nonroot /out/data /var/lib/sluice
# NATS stays on loopback until it is given a login and SLUICE_NATS_LISTEN or SLUICE_NATS_URL.
ENV SLUICE_DATA_DIR=/var/lib/sluice SLUICE_HTTP_LISTEN=0.0.0.0:8089
VOLUME /var/lib/sluice
EXPOSE 4222 8089
ENTRYPOINT ["/usr/bin/sluice"]
CMD ["run"]
