import { stamp } from "./events";
import {
  AdminServiceDefinition,
  DataServiceDefinition,
  type FeedItem,
  FeedServiceDefinition,
  type GetFeedRequest,
  type GetFeedResponse,
} from "./generated/index.palate.v1";
import { type CallOptions, type ClientOptions, Pool } from "./pool";
import { type Calls, callsOf, type Init, type Service } from "./services";

export interface Client
  extends Calls<FeedServiceDefinition>,
    Calls<DataServiceDefinition>,
    Calls<AdminServiceDefinition> {}

/** Has every call of the three services. Make one for each process. Calls reject with a `ServiceError`. */
export class Client {
  readonly #pool: Pool;

  constructor(address = "127.0.0.1:50051", options: ClientOptions = {}) {
    this.#pool = new Pool(address, options);
    const data = this.service(DataServiceDefinition);
    Object.assign(this, this.service(FeedServiceDefinition), data, this.service(AdminServiceDefinition));
    this.recordEvents = async (request = {}, options) => data.recordEvents(stamp(request), options);
  }

  /** The pages of one scroll. Each is fetched when it is asked for, and reflects the events before it. */
  async *pages(request: Init<GetFeedRequest> = {}, options?: CallOptions): AsyncGenerator<GetFeedResponse, void> {
    let pageToken = request.pageToken ?? "";
    do {
      const page = await this.getFeed({ ...request, pageToken }, options);
      pageToken = page.nextPageToken;
      yield page;
    } while (pageToken);
  }

  /** The items of one scroll, each with the `feedId` to send back with its events. */
  async *items(
    request: Init<GetFeedRequest> = {},
    options?: CallOptions,
  ): AsyncGenerator<FeedItem & { feedId: string }, void> {
    for await (const { items, feedId } of this.pages(request, options)) {
      for (const item of items) yield { ...item, feedId };
    }
  }

  /** The calls of any generated service, on this client's connections. */
  service<S extends Service>(definition: S): Calls<S> {
    return callsOf(definition, this.#pool);
  }

  close(): void {
    this.#pool.close();
  }
}
