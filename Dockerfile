# docker build -t neurofoci .                     everything but FSL
# docker build -t neurofoci:fsl --target fsl .    adds MELODIC and FIX; non-commercial use only

ARG BASE_IMAGE=debian:bookworm-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.0.5

FROM ${BASE_IMAGE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 libstdc++6 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

# Rebuilt only when the lock file changes.
FROM python AS dependencies
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-pip python3-venv \
    && python3 -m venv --without-pip /opt/neurofoci
COPY requirements.lock /source/
RUN pip --python /opt/neurofoci/bin/python install --no-cache-dir --require-hashes \
    --requirement /source/requirements.lock

# With --no-index, the second install fails if the lock file no longer fits pyproject.toml.
FROM dependencies AS package
COPY . /source/
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source \
    && pip --python /opt/neurofoci/bin/python install --quiet --no-index --root /staged /wheel/*.whl \
    && chmod -R a+rX /staged

FROM python AS runtime
COPY --from=dependencies /opt/neurofoci /opt/neurofoci
# Apptainer mounts the caller's home, whose Python packages must not replace ours.
ENV PATH=/opt/neurofoci/bin:$PATH \
    LANG=C.UTF-8 \
    PYTHONNOUSERSITE=1 \
    PYTHONUNBUFFERED=1
# The terms that matter for passing the image on; docs/licences.md lists what has which.
LABEL org.opencontainers.image.title="neurofoci" \
    org.opencontainers.image.licenses="Apache-2.0 AND GPL-3.0-or-later AND CC-BY-SA-3.0 AND LicenseRef-SBIA" \
    org.opencontainers.image.description="neurofoci (Apache-2.0) with greedy (GPL-3.0-or-later), \
an atlas adapted from IXI (CC BY-SA 3.0, SBIA), and Debian and Python packages under their own licences"
ENTRYPOINT ["/opt/neurofoci/bin/neurofoci"]
COPY --from=package /staged/opt/neurofoci /opt/neurofoci

FROM ${MICROMAMBA_IMAGE} AS fsl-packages
ARG FSL_CHANNEL=https://fsl.fmrib.ox.ac.uk/fsldownloads/fslconda/public/
USER root
# Beside MELODIC and FIX come the programs and templates that FIX's features are made with.
RUN micromamba create --yes --prefix /opt/fsl --channel "$FSL_CHANNEL" --channel conda-forge \
    fsl-melodic fsl-pyfix fsl-avwutils fsl-bet2 fsl-fast4 fsl-flirt fsl-cluster \
    fsl-data_standard
# Newer releases call `cluster` fsl-cluster. The build fails if a program is missing.
RUN cd /opt/fsl/bin \
    && { [ -e cluster ] || ln -s fsl-cluster cluster; } \
    && { [ -e fsl-cluster ] || ln -s cluster fsl-cluster; } \
    && ls -L melodic fix fslmaths fslstats bet fast flirt convert_xfm cluster fsl-cluster smoothest

FROM runtime AS fsl
COPY --from=fsl-packages /opt/fsl /opt/fsl
ENV FSLDIR=/opt/fsl \
    FSLOUTPUTTYPE=NIFTI_GZ \
    PATH=$PATH:/opt/fsl/bin
LABEL org.opencontainers.image.licenses="Apache-2.0 AND GPL-3.0-or-later AND CC-BY-SA-3.0 AND LicenseRef-SBIA AND LicenseRef-FSL" \
    org.opencontainers.image.description="The neurofoci image, which holds greedy (GPL-3.0-or-later), \
with FSL, which is licensed for non-commercial use only"

# The last stage is the default target.
FROM runtime
