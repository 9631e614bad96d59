FROM python:3.11-slim-bookworm AS build

RUN python -m venv /opt/partwise
ENV PATH=/opt/partwise/bin:$PATH
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY migrations migrations
COPY models models
COPY service service
RUN pip install --no-cache-dir --constraint constraints.txt '.[sleap]'
# The backbones of `fast` and `accurate` go inside, so that a container needs no network.
RUN ["python", "-c", "from shutil import copyfile; from partwise.bases.backbone_weights import DINO, MOBILENET; copyfile(MOBILENET.path(), '/opt/partwise/backbone.safetensors'); copyfile(DINO.path(), '/opt/partwise/transformer.safetensors')"]


FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --create-home --home-dir /data partwise
COPY --from=build /opt/partwise /opt/partwise
ENV PATH=/opt/partwise/bin:$PATH \
    PARTWISE_DATA_DIR=/data \
    PARTWISE_BACKBONE_PATH=/opt/partwise/backbone.safetensors \
    HF_HUB_OFFLINE=1 \
    NUMBA_CACHE_DIR=/data/.numba
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["partwise"]
# This address needs PARTWISE_API_KEY: without one, the container stops and says so.
CMD ["serve", "--host", "0.0.0.0"]
