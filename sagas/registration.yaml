saga: registration
description: Give a user a seat, an account and a place on the board, or none of them.

# Cancellation has the same key, so neither can overtake the other.
key: competition/${input.competition_id}/user/${input.user_id}

input:
  type: object
  required: [competition_id, user_id, nickname]
  additionalProperties: false
  properties:
    competition_id: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}
    user_id: {type: string, minLength: 1, maxLength: 64, pattern: '^[^\x00-\x1f\x7f]*$'}
    nickname: {type: string, minLength: 1, maxLength: 40, pattern: '^[^\x00-\x1f\x7f]*$'}
example: {competition_id: spring-cup, user_id: ada, nickname: Ada}

defaults: {timeout: 30s, attempts: 5, backoff: 1s}

steps:
  - step: reserve_seat
    participant: competition
    action: ReserveSeat
    compensation: ReleaseSeat
    stand_in:
      reply: {seat: 1, seed_money: 1000000}
      reject_when: ${data.competition_id == "full"}

  - step: open_account
    participant: asset
    action: OpenAccount
    compensation: CloseAccount
    with:
      competition_id: ${input.competition_id}
      user_id: ${input.user_id}
      seat: ${steps.reserve_seat.seat}
      cash: ${steps.reserve_seat.seed_money}

  - step: enter_board
    participant: ranking
    action: EnterBoard
    compensation: LeaveBoard
    with:
      competition_id: ${input.competition_id}
      user_id: ${input.user_id}
      nickname: ${input.nickname}
      seat: ${steps.reserve_seat.seat}
      total: ${steps.reserve_seat.seed_money}

  # Rejected if the competition has started meanwhile, which undoes the three steps above.
  - step: confirm
    participant: competition
    action: ConfirmEnrolment
    pivot: true
    stand_in:
      reject_when: ${data.competition_id == "started"}

  - step: announce
    publish: CompetitionRegistered
    topic: competition.events
    with:
      competition_id: ${input.competition_id}
      user_id: ${input.user_id}
      nickname: ${input.nickname}

on_compensated:
  - step: announce_refusal
    publish: CompetitionRegistrationRefused
    topic: competition.events
    with:
      competition_id: ${input.competition_id}
      user_id: ${input.user_id}
      reason: ${run.reason}

output:
  seat: ${steps.reserve_seat.seat}
  cash: ${steps.reserve_seat.seed_money}
