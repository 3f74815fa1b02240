# Debian's PostgreSQL, with the paths and variables of the official image, which the checks do not pull.
ARG BASE
FROM $BASE
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql \
    && ln -sf /usr/lib/postgresql/*/bin/* /usr/local/bin \
    && install --directory --owner postgres --mode 700 /var/lib/postgresql/data
ENV PGDATA=/var/lib/postgresql/data
USER postgres
COPY entrypoint /usr/local/bin/entrypoint
ENTRYPOINT ["entrypoint"]
STOPSIGNAL SIGINT
CMD ["postgres"]
