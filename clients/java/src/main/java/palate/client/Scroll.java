package palate.client;

import java.util.Collections;
import java.util.Iterator;
import java.util.NoSuchElementException;
import palate.v1.FeedServiceGrpc.FeedServiceBlockingStub;
import palate.v1.GetFeedRequest;
import palate.v1.GetFeedResponse;

/** Iterators that never fetch ahead, as a page that is fetched counts as served. */
final class Scroll {
  private Scroll() {}

  static final class Pages implements Iterator<GetFeedResponse> {
    private final FeedServiceBlockingStub feeds;
    private GetFeedRequest request; // null after the last page

    Pages(FeedServiceBlockingStub feeds, GetFeedRequest request) {
      this.feeds = feeds;
      this.request = request;
    }

    @Override
    public boolean hasNext() {
      return request != null;
    }

    @Override
    public GetFeedResponse next() {
      if (!hasNext()) {
        throw new NoSuchElementException("the scroll is over");
      }
      GetFeedResponse page = feeds.getFeed(request);
      String token = page.getNextPageToken();
      request = token.isEmpty() ? null : request.toBuilder().setPageToken(token).build();
      return page;
    }
  }

  static final class Items implements Iterator<ScrollItem> {
    private final Iterator<GetFeedResponse> pages;
    private Iterator<ScrollItem> rest = Collections.emptyIterator();

    Items(Iterator<GetFeedResponse> pages) {
      this.pages = pages;
    }

    @Override
    public boolean hasNext() {
      while (!rest.hasNext() && pages.hasNext()) {
        GetFeedResponse page = pages.next();
        rest = page.getItemsList().stream().map(item -> new ScrollItem(item, page.getFeedId())).iterator();
      }
      return rest.hasNext();
    }

    @Override
    public ScrollItem next() {
      if (!hasNext()) {
        throw new NoSuchElementException("the scroll is over");
      }
      return rest.next();
    }
  }
}
