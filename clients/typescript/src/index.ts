export { status } from "@grpc/grpc-js";
export type { ServiceError } from "@grpc/grpc-js";
export { Client } from "./client";
export { stamp } from "./events";
export * from "./generated/index.palate.v1";
export type { CallOptions, ClientOptions } from "./pool";
export { tls } from "./security";
export type { TlsOptions } from "./security";
export type { Init } from "./services";
