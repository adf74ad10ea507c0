# From the repository's root: docker build -f deploy/kubernetes/Dockerfile -t queueing-bridge .
ARG PYTHON_IMAGE=python:3.11-slim
FROM $PYTHON_IMAGE
WORKDIR /source
COPY pyproject.toml README.md LICENSE requirements.txt ./
COPY queueing queueing
COPY api api
COPY workers workers
COPY migrations migrations
RUN pip install --no-cache-dir --constraint requirements.txt '.[kubernetes]'
WORKDIR /
USER 10001
CMD ["queueing", "bridge"]
