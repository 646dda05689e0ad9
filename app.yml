# The GitHub App's manifest: only what Slipway uses.
name: Slipway
description: Checks, tests, stages, gates and merges pull requests on Kubernetes operators.
public: false

default_permissions:
  actions: write # /retest reruns failed jobs
  checks: write # the slipway/* check runs
  contents: write # configuration, fetching, /rebase, /merge and draft releases
  deployments: write # staging environments
  issues: write # comments, reactions and labels
  members: read # teams in CODEOWNERS
  merge_queues: read # reporting on the groups of GitHub's own merge queue
  metadata: read # people's roles and branch rules
  pull_requests: write # pull requests and their reviews
  statuses: write # other CI's results, and being the source to which a ruleset pins the gate
  workflows: write # rebasing and merging changes to .github/workflows

default_events:
  - check_run
  - check_suite
  - issue_comment
  - issues
  - member
  - membership
  - merge_group
  - organization
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - push
  - repository
  - status
  - team
  - workflow_run
