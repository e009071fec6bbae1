/** Promise methods, made from the generated definitions of the services. */

import type { CallOptions, Pool } from "./pool";

/** What a message is made from: any field may be left out, at any depth. */
export type Init<T> = T extends Date | Uint8Array
  ? T
  : T extends (infer Entry)[]
    ? readonly Init<Entry>[]
    : T extends object
      ? { [Field in keyof T]?: Init<T[Field]> }
      : T;

interface Codec<Message> {
  fromPartial(fields: any): Message;
  encode(message: Message): { finish(): Uint8Array };
  decode(bytes: Uint8Array): Message;
}

interface Method<Request, Response> {
  name: string;
  requestType: Codec<Request>;
  responseType: Codec<Response>;
}

export interface Service {
  fullName: string;
  methods: Record<string, Method<unknown, unknown>>;
}

export type Calls<S extends Service> = {
  -readonly [Name in keyof S["methods"]]: S["methods"][Name] extends Method<infer Request, infer Response>
    ? (request?: Init<Request>, options?: CallOptions) => Promise<Response>
    : never;
};

export function callsOf<S extends Service>(service: S, pool: Pool): Calls<S> {
  const calls = Object.entries(service.methods).map(([key, { name, requestType, responseType }]) => [
    key,
    async (request = {}, options?: CallOptions) => {
      const bytes = requestType.encode(requestType.fromPartial(request)).finish();
      return responseType.decode(await pool.call(`/${service.fullName}/${name}`, bytes, options));
    },
  ]);
  return Object.fromEntries(calls);
}
