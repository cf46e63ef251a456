saga: cancellation
description: Take a user out of a competition that has not started, and free their seat.

# Registration has the same key, so neither can overtake the other.
key: competition/${input.competition_id}/user/${input.user_id}

input:
  type: object
  required: [competition_id, user_id]
  properties:
    competition_id: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}
    user_id: {type: string, minLength: 1, maxLength: 64, pattern: '^[^\x00-\x1f\x7f]*$'}
example: {competition_id: spring-cup, user_id: ada}

defaults: {timeout: 30s, attempts: 5, backoff: 1s}

steps:
  # The only step that can say no. From here the run goes forward, even if play starts.
  - step: mark_leaving
    participant: competition
    action: MarkLeaving
    pivot: true
    stand_in:
      reply: {seat: 1}
      reject_when: ${data.competition_id == "started"}

  - step: withdraw
    parallel:
      - step: close_account
        participant: asset
        action: CloseAccount
        with:
          competition_id: ${input.competition_id}
          seat: ${steps.mark_leaving.seat}

      - step: leave_board
        participant: ranking
        action: LeaveBoard
        with:
          competition_id: ${input.competition_id}
          seat: ${steps.mark_leaving.seat}

  # Last, so that there are never more accounts than seats.
  - step: free_seat
    participant: competition
    action: ReleaseSeat

  - step: announce
    publish: CompetitionCancelled
    topic: competition.events
    with:
      competition_id: ${input.competition_id}
      user_id: ${input.user_id}
