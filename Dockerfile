# The server and the command line: docker build -t malkus .
# docs/operations.md has the image's settings and the optional build secrets.

ARG BASE=debian:bookworm-slim

FROM $BASE AS build
WORKDIR /src
COPY dev .
RUN --mount=type=secret,id=apt-conf,target=/etc/apt/apt.conf.d/99site \
    ./dev setup && rm -rf /var/lib/apt/lists/*
COPY . .
RUN --mount=type=cache,id=malkus-ccache,target=/var/cache/ccache \
    --mount=type=cache,id=malkus-npm,target=/root/.npm \
    --mount=type=secret,id=npmrc,target=/root/.npmrc \
    --mount=type=secret,id=ca-bundle,target=/etc/ssl/certs/ca-certificates.crt \
    export CCACHE_DIR=/var/cache/ccache NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt && \
    cmake -S . -B build -G Ninja -DMALKUS_BUILD_TESTS=OFF && ./dev package && \
    mkdir /package && mv build/*.deb /package && rm -rf build client/web/node_modules

# The Debian package alone: docker build --target package -o . .
FROM scratch AS package
COPY --from=build /package /

FROM $BASE
# The package names the libraries that it needs. The client library is of no use without a compiler.
RUN --mount=type=bind,from=package,target=/package \
    --mount=type=secret,id=apt-conf,target=/etc/apt/apt.conf.d/99site \
    apt-get update -qq && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      -o 'DPkg::Options::=--path-include=/usr/share/doc/malkus/third-party*' \
      -o 'DPkg::Options::=--path-exclude=/usr/include/*' \
      -o 'DPkg::Options::=--path-exclude=/usr/lib/*malkus*' \
      /package/*.deb ca-certificates && \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/cache/apt/*.bin && \
    groupadd --gid 10001 malkus && \
    useradd --uid 10001 --gid 10001 --no-log-init --home-dir /data --shell /usr/sbin/nologin malkus && \
    install -d -o malkus -g malkus /data
COPY --chmod=755 deploy/healthcheck.sh /usr/local/bin/malkus-healthcheck

LABEL org.opencontainers.image.title="Malkus" \
      org.opencontainers.image.description="Simulation service that also learns equations from data"
# By number, so that Kubernetes can see that it is not root.
USER 10001:10001
WORKDIR /data
# With these addresses the server refuses to start until it has credentials or --allow-anonymous.
# The drain ends within the 10 seconds that `docker stop` waits.
ENV MALKUS_LISTEN=0.0.0.0:50051 \
    MALKUS_HTTP=0.0.0.0:8080 \
    MALKUS_ADMIN=0.0.0.0:8081 \
    MALKUS_DRAIN_SECONDS=8 \
    MALKUS_CACHE_DIR=off
EXPOSE 50051 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["malkus-healthcheck"]
# No shell stands between the server and SIGTERM. The command line is --entrypoint malkus.
ENTRYPOINT ["malkus-server"]
