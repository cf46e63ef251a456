const STEPS = [
  ["ReserveSeat", "ReleaseSeat"],
  ["OpenAccount", "CloseAccount"],
  ["EnrolInRanking", "LeaveRanking"],
];

export function answer({ name, data }) {
  if (name === "EnrolInRanking" && data.reject) throw new Error("refused");
  return { ok: true };
}

// Runs the steps, and after a rejection undoes those that succeeded, last first.
export async function saga(data, send) {
  const undo = [];
  try {
    for (const [action, compensation] of STEPS) {
      await send({ name: action, data });
      undo.unshift(compensation);
    }
  } catch (error) {
    if (error.message !== "refused") throw error;
    for (const name of undo) await send({ name, data });
    throw new Error("compensated");
  }
  return { status: "completed" };
}
