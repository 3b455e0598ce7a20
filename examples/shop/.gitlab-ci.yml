# A stack for the default branch and for each merge request. It needs a nightly pipeline schedule and
# two variables: KDEPLOY_IMAGE, built from kdeploy's Dockerfile, and KUBECONFIG, of type File.
default:
  image:
    name: $KDEPLOY_IMAGE
    entrypoint: [""]

# Not a fork's, whose branch can have the name of one of ours.
.merge-request: &merge-request
  if: >-
    $CI_PIPELINE_SOURCE == "merge_request_event" &&
    $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID &&
    $CI_MERGE_REQUEST_SOURCE_BRANCH_NAME != $CI_DEFAULT_BRANCH

# What merging would change in the shared stack and the target branch's. --summary replaces its file, so each has one.
diff:
  stage: test
  rules: [*merge-request]
  script:
    - |
      if [ "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" = "$CI_DEFAULT_BRANCH" ]; then
        kdeploy diff staging -f deploy/shared --selector shared-resource=true --summary diff-shared.md
      fi
      slug=$(kdeploy slug -- "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
      kdeploy diff staging -f deploy/branch --selector "branch=$slug" --current-sha "$CI_COMMIT_SHA" --summary diff.md
  artifacts:
    when: always
    expose_as: diff
    paths: [diff-shared.md, diff.md]

deploy-default:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: staging-$CI_COMMIT_REF_SLUG
  script:
    - |
      kdeploy deploy staging -f deploy/shared --selector shared-resource=true
      slug=$(kdeploy slug -- "$CI_COMMIT_REF_NAME")
      kdeploy deploy staging -f deploy/branch --selector "branch=$slug" --current-sha "$CI_COMMIT_SHA" --ttl 0

deploy:
  stage: deploy
  needs: []
  rules: [*merge-request]
  resource_group: staging-$CI_COMMIT_REF_SLUG
  environment:
    name: review/$CI_MERGE_REQUEST_IID
    on_stop: destroy
  script:
    - |
      slug=$(kdeploy slug -- "$CI_COMMIT_REF_NAME")
      kdeploy deploy staging -f deploy/branch --selector "branch=$slug" --current-sha "$CI_COMMIT_SHA" --ttl 7d

# GitLab starts this when the merge request is merged or closed.
destroy:
  stage: deploy
  needs: []
  rules:
    - <<: *merge-request
      when: manual
      allow_failure: true
  resource_group: staging-$CI_COMMIT_REF_SLUG
  environment:
    name: review/$CI_MERGE_REQUEST_IID
    action: stop
  variables:
    GIT_STRATEGY: none
  script:
    - |
      slug=$(kdeploy slug -- "$CI_COMMIT_REF_NAME")
      kdeploy destroy staging --selector "branch=$slug" --delete-data --yes

# This takes every stack with a branch in the namespace to be this repository's.
gc:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - |
      git ls-remote --heads "$CI_REPOSITORY_URL" > branches.txt
      kdeploy gc staging --key branch --keep-from branches.txt --delete-data --yes
