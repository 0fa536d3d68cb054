FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --profile dist --package crux-jev

FROM debian:bookworm-slim
# The build image's roots serve for Jev, model providers and PostgreSQL.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/dist/crux-jev /usr/local/bin/
COPY LICENSE /usr/share/doc/crux-jev/
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/crux-jev
# Numeric, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV CRUX_JEV_HOME=/var/lib/crux-jev
VOLUME /var/lib/crux-jev
EXPOSE 9620
ENTRYPOINT ["crux-jev"]
CMD ["serve", "--listen", "0.0.0.0:9620"]
