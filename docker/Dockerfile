FROM python:3.11-slim

# "cpu", or one of PyTorch's CUDA builds, such as "cu130".
ARG TORCH=cpu
RUN pip install --no-cache-dir --index-url "https://download.pytorch.org/whl/${TORCH}" \
    "torch>=2.14.1,<2.15" torchvision

COPY setup.cfg pyproject.toml README.md LICENSE /source/
COPY backend /source/backend
COPY plugin /source/plugin
RUN pip install --no-cache-dir /source && rm -rf /source \
    && useradd --create-home --uid 1000 coldstart \
    && install -d -o coldstart -m 700 /data

USER coldstart
ENV COLDSTART_DATA_DIR=/data/backend COLDSTART_CACHE_DIR=/data/cache HF_HOME=/data/weights
VOLUME /data
EXPOSE 9090
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import os, requests; requests.get('http://127.0.0.1:9090/health', auth=('', os.environ['COLDSTART_PASSWORD'])).raise_for_status()"]
CMD ["coldstart", "serve", "--host", "0.0.0.0"]
