# The deployment shrike/reproduce, for a process work pool. `shrike serve` needs no pool.
#
#   prefect worker start --pool shrike --type process --limit 1
#   prefect deploy --all                                          in this folder
#   prefect deployment run shrike/reproduce --watch

name: shrike

build:
  - prefect.deployments.steps.run_shell_script:
      id: here
      script: pwd
      stream_output: false

pull: []  # The flow is imported from the installed package.

deployments:
  # No concurrency_limit: Prefect ends a run that cannot renew its slot while the server is down.
  # Runs in one workspace take turns by a lock on a file.
  - name: reproduce
    entrypoint: shrike_avqa.pipeline.orchestration.deployment.reproduce
    parameters:
      workspace: "{{ here.stdout }}"
    # schedules: [{cron: "0 2 * * *"}]  # to pick up new videos each night
    work_pool:
      name: shrike
      job_variables:
        env: {DO_NOT_TRACK: "1"}
