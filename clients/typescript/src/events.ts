import { randomUUID } from "node:crypto";

import type { RecordEventsRequest } from "./generated/index.palate.v1";
import type { Init } from "./services";

/**
 * A copy whose events all have an id and a time, and so count once however often it is sent.
 * `recordEvents` does this for its own retries; call it before retries of yours.
 */
export function stamp(request: Init<RecordEventsRequest>): Init<RecordEventsRequest> {
  const now = new Date();
  const events = (request.events ?? []).map((event) => ({
    ...event,
    eventId: event.eventId || randomUUID(),
    eventTime: event.eventTime ?? now,
  }));
  return { ...request, events };
}
