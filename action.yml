name: Hemicycle review
description: Have models from different makers review a pull request, and post what they find on its lines.
branding:
  icon: users
  color: blue

inputs:
  question:
    description: Narrows the review, as in "Look at security only."
    default: ""
  models:
    description: The panel, as in a,b,c. By default, one model from each of three makers whose keys are set.
    default: ""
  budget:
    description: A hard cap on the cost of one review, in US dollars.
    default: "2"
  fail-on:
    description: critical, high, medium or low. By default, no finding fails the job.
    default: ""
  sarif:
    description: A file in which to write the findings for code scanning.
    default: ""
  github-token:
    description: It needs the permission to write pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - if: github.event.pull_request.head.repo.fork && github.event.pull_request.head.repo.full_name != github.repository
      id: fork
      shell: bash
      run: |
        echo "::notice title=Hemicycle::Not reviewed: a pull request from a fork is given no keys."
    - if: steps.fork.outcome == 'skipped'
      id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - if: steps.fork.outcome == 'skipped'
      name: Install Hemicycle
      shell: bash
      # Away from the checkout, whose files could otherwise be imported in the place of Python's own.
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv hemicycle
        hemicycle/bin/pip install --quiet "$GITHUB_ACTION_PATH"
    - if: steps.fork.outcome == 'skipped'
      name: Review
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        QUESTION: ${{ inputs.question }}
        MODELS: ${{ inputs.models }}
        BUDGET: ${{ inputs.budget }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF: ${{ inputs.sarif }}
      run: |
        "$RUNNER_TEMP/hemicycle/bin/hemicycle" review --pull-request \
          ${MODELS:+"--models=$MODELS"} ${BUDGET:+"--budget=$BUDGET"} ${FAIL_ON:+"--fail-on=$FAIL_ON"} \
          ${SARIF:+--format=sarif "--output=$SARIF"} -- ${QUESTION:+"$QUESTION"}
