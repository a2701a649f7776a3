workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

stages: [check, plan, apply]

default:
  image: python:3.12
  before_script:
    - pip install -r requirements.txt

variables:
  OS_CLOUD_NAME: prod # The OS_* variables are then the cloud `prod`, and no clouds.yaml is needed.
  OS_AUTH_TYPE: v3applicationcredential

check:
  stage: check
  script:
    - calor check --strict
    - ADMIN_PASSWORD=only-a-trial calor up prod --sandbox

plan:
  stage: plan
  rules:
    # A fork's pipeline has none of this project's variables.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - calor plan prod --format markdown > plan.md
  after_script:
    - >-
      test ! -s plan.md || curl --fail --silent --show-error --output /dev/null
      --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@plan.md
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
  artifacts:
    when: always
    paths: [plan.md]
    expire_in: 1 week

apply:
  stage: apply
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: prod
  resource_group: prod # One at a time.
  script:
    - calor up prod --allow interrupting --wait 600
