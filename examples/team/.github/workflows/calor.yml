name: calor

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# On main, a run waits for the one before it. On a pull request, a push cancels the older run.
concurrency:
  group: calor-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  OS_CLOUD_NAME: prod # The OS_* variables are then the cloud `prod`, and no clouds.yaml is needed.
  OS_AUTH_TYPE: v3applicationcredential
  OS_AUTH_URL: ${{ vars.OS_AUTH_URL }}
  OS_APPLICATION_CREDENTIAL_ID: ${{ vars.OS_APPLICATION_CREDENTIAL_ID }}

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - run: calor check --strict
      - run: ADMIN_PASSWORD=only-a-trial calor up prod --sandbox

  plan:
    needs: check
    # Pull requests from forks and from Dependabot get no secrets.
    if: >-
      github.event_name == 'push' ||
      (github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]')
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - run: calor plan prod --out plan.json --format markdown > plan.md
        env:
          OS_APPLICATION_CREDENTIAL_SECRET: ${{ secrets.OS_APPLICATION_CREDENTIAL_SECRET }}
          CALOR_STATE_KEY: ${{ secrets.CALOR_STATE_KEY }}
          ADMIN_PASSWORD: ${{ secrets.ADMIN_PASSWORD }}
      - if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: test ! -s plan.md || gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
      - if: github.event_name == 'push'
        run: cat plan.md >> "$GITHUB_STEP_SUMMARY"
      - if: github.event_name == 'push'
        uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json, retention-days: 7, overwrite: true}

  apply:
    needs: plan
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: prod
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v5
        with: {name: plan}
      - run: calor up prod --plan plan.json --allow interrupting --wait 600
        env:
          OS_APPLICATION_CREDENTIAL_SECRET: ${{ secrets.OS_APPLICATION_CREDENTIAL_SECRET }}
          CALOR_STATE_KEY: ${{ secrets.CALOR_STATE_KEY }}
