# The image of deploy/Dockerfile, with Ray. From the repository's root:
#   docker build -f deploy/kuberay/Dockerfile -t w2v-stream-ray .
FROM w2v-stream
USER root
COPY constraints.txt /tmp/constraints.txt
# KubeRay's init container calls `ray` from a login shell, which resets PATH.
RUN /usr/local/bin/python -m pip --python /opt/w2v-stream/bin/python install --no-cache-dir \
        --constraint /tmp/constraints.txt ray \
    && ln -s /opt/w2v-stream/bin/ray /usr/local/bin/ray
USER 10001:10001
