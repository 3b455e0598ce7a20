# A stack for each branch. It needs the variables KDEPLOY_URL and KDEPLOY_SHA256, and the secret KUBECONFIG.
name: staging

on:
  push:
    branches: ["**"]
  pull_request:
    types: [opened, reopened, synchronize, closed]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

# A branch's name can hold shell syntax, so scripts get it as a variable, never as an expression.
env:
  BRANCH: ${{ github.head_ref || github.ref_name }}
  DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
  SHA: ${{ github.event.pull_request.head.sha || github.sha }}

jobs:
  diff:
    if: >-
      github.event_name == 'pull_request' && github.event.action != 'closed' &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/kdeploy
        with:
          url: ${{ vars.KDEPLOY_URL }}
          sha256: ${{ vars.KDEPLOY_SHA256 }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      # --summary replaces its file, and each step has its own.
      - name: Show what merging would change in the shared stack
        env:
          TARGET: ${{ github.base_ref }}
        run: |
          if [ "$TARGET" = "$DEFAULT_BRANCH" ]; then
            kdeploy diff staging -f deploy/shared --selector shared-resource=true --summary "$GITHUB_STEP_SUMMARY"
          fi
      - name: Show what merging would change in the target branch's stack
        env:
          TARGET: ${{ github.base_ref }}
        run: |
          slug=$(kdeploy slug -- "$TARGET")
          kdeploy diff staging -f deploy/branch --selector "branch=$slug" \
            --current-sha "$SHA" --summary "$GITHUB_STEP_SUMMARY"

  deploy:
    if: github.event_name == 'push' && !github.event.deleted
    runs-on: ubuntu-latest
    concurrency: staging-${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/kdeploy
        with:
          url: ${{ vars.KDEPLOY_URL }}
          sha256: ${{ vars.KDEPLOY_SHA256 }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - name: Deploy the branch
        run: |
          ttl=7d
          if [ "$BRANCH" = "$DEFAULT_BRANCH" ]; then
            ttl=0
            kdeploy deploy staging -f deploy/shared --selector shared-resource=true
          fi
          slug=$(kdeploy slug -- "$BRANCH")
          kdeploy deploy staging -f deploy/branch --selector "branch=$slug" \
            --current-sha "$SHA" --ttl "$ttl" --summary "$GITHUB_STEP_SUMMARY"

  destroy:
    # A fork's branch can have the name of one of ours.
    if: >-
      github.event_name == 'pull_request' && github.event.action == 'closed' &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.head_ref != github.event.repository.default_branch
    runs-on: ubuntu-latest
    concurrency: staging-${{ github.head_ref }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/kdeploy
        with:
          url: ${{ vars.KDEPLOY_URL }}
          sha256: ${{ vars.KDEPLOY_SHA256 }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - name: Destroy the branch's stack
        run: |
          slug=$(kdeploy slug -- "$BRANCH")
          kdeploy destroy staging --selector "branch=$slug" --delete-data --yes --summary "$GITHUB_STEP_SUMMARY"

  gc:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/kdeploy
        with:
          url: ${{ vars.KDEPLOY_URL }}
          sha256: ${{ vars.KDEPLOY_SHA256 }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      # This takes every stack with a branch in the namespace to be this repository's.
      - name: Destroy stacks that have expired, or whose branch has gone
        run: |
          git ls-remote --heads origin > branches.txt
          kdeploy gc staging --key branch --keep-from branches.txt --delete-data --yes --summary "$GITHUB_STEP_SUMMARY"
