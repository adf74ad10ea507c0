ARG PYTHON_IMAGE=python:3.11-slim

FROM $PYTHON_IMAGE AS build
RUN python -m venv /opt/queueing
WORKDIR /source
COPY requirements.txt ./
RUN /opt/queueing/bin/pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY queueing queueing
COPY api api
COPY workers workers
COPY migrations migrations
RUN /opt/queueing/bin/pip install --no-cache-dir --no-deps .

FROM $PYTHON_IMAGE
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin queueing
COPY --from=build /opt/queueing /opt/queueing
ENV PATH=/opt/queueing/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8080
CMD ["queueing", "api", "--host", "0.0.0.0", "--port", "8080"]
