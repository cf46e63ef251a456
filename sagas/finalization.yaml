saga: finalization
description: Stop a competition, value every account at one set of prices, and fix the results.

# One at a time: a second finalization waits, and is then rejected as already finished.
key: competition/${input.competition_id}

# A competition that reaches its end time finalizes by itself.
trigger: {event: CompetitionEnded, topic: competition.lifecycle, from: earliest}

input:
  type: object
  required: [competition_id]
  additionalProperties: false
  properties:
    competition_id: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}
    source:
      description: Take the totals from the accounts, or from the live board as it stands.
      enum: [assets, board]
      default: assets
example: {competition_id: spring-cup}

defaults: {timeout: 2m, attempts: 20, backoff: 1s}

steps:
  - step: stop
    participant: competition
    action: StopCompetition
    compensation: ResumeCompetition
    stand_in:
      reply: {entrants: 3}

  - step: freeze_accounts
    participant: asset
    action: FreezeAccounts
    compensation: ThawAccounts
    stand_in:
      reply: {pages: 1}

  # Reopening also throws away whatever was staged, so the pages need no compensation.
  - step: close_board
    participant: ranking
    action: CloseBoard
    compensation: ReopenBoard
    stand_in:
      reply: {pages: 1}

  # Totals travel as pages of [seat, total], so no message grows with the field.
  - step: value_accounts
    when: ${input.source == "assets"}
    for_each: ${range(steps.freeze_accounts.pages)}
    concurrency: 4
    participant: asset
    action: ValueAccounts
    compensation: none
    with:
      competition_id: ${input.competition_id}
      page: ${item}
    stand_in:
      reply: {totals: [[1, 1040000], [2, 1210000], [3, 970000]]}

  - step: stage_accounts
    when: ${input.source == "assets"}
    for_each: ${steps.value_accounts}
    concurrency: 4
    participant: ranking
    action: StageTotals
    compensation: none
    with:
      competition_id: ${input.competition_id}
      totals: ${item.totals}

  - step: read_board
    when: ${input.source == "board"}
    for_each: ${range(steps.close_board.pages)}
    concurrency: 4
    participant: ranking
    action: ReadBoard
    compensation: none
    with:
      competition_id: ${input.competition_id}
      page: ${item}
    stand_in:
      reply: {totals: [[2, 1210000], [1, 1040000], [3, 970000]]}

  - step: stage_board
    when: ${input.source == "board"}
    for_each: ${steps.read_board}
    concurrency: 4
    participant: ranking
    action: StageTotals
    compensation: none
    with:
      competition_id: ${input.competition_id}
      totals: ${item.totals}

  # Rejected unless there is a total for every entrant.
  - step: fix_results
    participant: ranking
    action: FixResults
    pivot: true
    with:
      competition_id: ${input.competition_id}
      entrants: ${steps.stop.entrants}
    stand_in:
      reply:
        winner: {user_id: grace, nickname: Grace, total: 1210000}

  - step: replace_board
    participant: ranking
    action: ReplaceBoard

  - step: finish
    participant: competition
    action: FinishCompetition

  - step: announce
    publish: CompetitionFinalized
    topic: competition.events
    with:
      competition_id: ${input.competition_id}
      entrants: ${steps.stop.entrants}
      winner: ${steps.fix_results.winner}

output:
  entrants: ${steps.stop.entrants}
  winner: ${steps.fix_results.winner}
