# One image for every program: docker run IMAGE router, or gateway, or skillbus publish ...
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/ ./cmd/... ./examples/shop/backend/shopd

# Debian gives command tools a shell, and the embedded ClickHouse its C library.
FROM debian:stable-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home skillbus
COPY --from=build /out/ /usr/local/bin/
USER 10001
WORKDIR /home/skillbus
EXPOSE 8080
CMD ["skillbus", "--help"]
