package palate.client;

import palate.v1.FeedItem;

/** An item of a feed, with the feed id to send back with its events. */
public record ScrollItem(FeedItem item, String feedId) {}
