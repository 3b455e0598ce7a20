name: Set up kdeploy
description: Installs kdeploy from an archive that `make dist` built, and gives it the cluster.
inputs:
  url:
    description: Where you keep the linux_amd64 archive
    required: true
  sha256:
    description: The archive's checksum, from SHA256SUMS
    required: true
  kubeconfig:
    description: The text of the CI account's kubeconfig
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        URL: ${{ inputs.url }}
        SHA256: ${{ inputs.sha256 }}
        KUBECONFIG_TEXT: ${{ inputs.kubeconfig }}
      run: |
        mkdir "$RUNNER_TEMP/kdeploy"
        cd "$RUNNER_TEMP/kdeploy"
        curl --fail --silent --show-error --location --output archive.tar.gz "$URL"
        echo "$SHA256  archive.tar.gz" | shasum --algorithm 256 --check
        tar -xzf archive.tar.gz --strip-components 1
        echo "$PWD" >> "$GITHUB_PATH"

        umask 077
        printf '%s\n' "$KUBECONFIG_TEXT" > kubeconfig
        echo "KUBECONFIG=$PWD/kubeconfig" >> "$GITHUB_ENV"
