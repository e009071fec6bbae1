import io.grpc.StatusRuntimeException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import palate.client.*;
import palate.v1.*;

/** The scenario that test_languages.py checks. */
public class Scenario {
  static final String NAME = System.getenv("NAME");
  static final String ADDRESS = System.getenv("PALATE_ADDRESS");
  static final String KEY = System.getenv("PALATE_KEY");
  static final Path CA = Path.of(System.getenv("PALATE_CA"));
  static final Path CERTIFICATE = Path.of(System.getenv("PALATE_CERTIFICATE"));
  static final Path PRIVATE_KEY = Path.of(System.getenv("PALATE_PRIVATE_KEY"));
  static final Duration PATIENCE = Duration.ofSeconds(200);

  public static void main(String[] args) throws Exception {
    var mutual = Tls.create(CA, CERTIFICATE, PRIVATE_KEY);
    try (var client = server().key(KEY + "\n").credentials(mutual).connections(32).build()) {
      feeds(client);
    }
    strangers();
    var relay = PalateClient.builder(System.getenv("PALATE_FAULTS")).credentials(Tls.create(CA));
    try (var client = relay.build()) {
      var huge = feedOf("huge").setFeed("x".repeat(65 << 20)).build();
      say("huge", code(() -> client.feeds().getFeed(huge)));
      client.feeds().getFeed(feedOf("default").build());
    }
    try (var client = relay.timeout(PATIENCE).connections(1).build()) {
      faults(client);
    }
  }

  static void feeds(PalateClient client) throws Exception {
    var shelf = UpsertItemsRequest.newBuilder();
    for (int n = 0; n < 7; n++) {
      shelf.addItemsBuilder().setItemId(NAME + "-" + n).addCategories(NAME);
    }
    client.data().upsertItems(shelf.build());
    var filter = Filter.newBuilder().setCategory(Condition.newBuilder().setEquals(NAME));
    var request = feedOf(NAME).setPageSize(3).setFilter(filter).build();
    int number = 0;
    for (GetFeedResponse page : client.pages(request)) {
      List<String> ids = page.getItemsList().stream().map(FeedItem::getItemId).toList();
      say("page", page.getFeedId() + " " + String.join(" ", ids));
      if (number++ == 0) {
        var like = RecordEventsRequest.newBuilder();
        like.addEventsBuilder().setUserId(NAME).setItemId(ids.get(0)).setAction("like").setFeedId(page.getFeedId());
        say("recorded", client.data().recordEvents(like.build()).getRecorded());
      }
    }
    for (ScrollItem served : client.items(request)) {
      say("item", served.feedId() + " " + served.item().getItemId());
    }
    try {
      client.feeds().getFeed(feedOf("").setPageSize(501).build());
    } catch (StatusRuntimeException error) {
      say("refused", error.getMessage());
    }
    for (var each : Map.of("unstamped", clicks("twice"), "stamped", Events.stamp(clicks("twice"))).entrySet()) {
      for (int n = 0; n < 2; n++) {
        say(each.getKey(), client.data().recordEvents(each.getValue()).getRecorded());
      }
    }
    for (int n = 0; n < 64; n++) {
      say("worker", client.admin().getStatus(GetStatusRequest.getDefaultInstance()).getWorkerPid());
    }
  }

  static void strangers() throws Exception {
    var strangers =
        Map.of(
            "no-key", server().credentials(Tls.create(CA, CERTIFICATE, PRIVATE_KEY)),
            "no-certificate", server().key(KEY).credentials(Tls.create(CA)),
            "unknown-authority", server().key(KEY).credentials(Tls.create(null, CERTIFICATE, PRIVATE_KEY)));
    for (var each : strangers.entrySet()) {
      try (var client = each.getValue().build()) {
        say(each.getKey(), code(() -> client.feeds().getFeed(feedOf("").build())));
      }
    }
    try {
      server().key("secret\nwords");
    } catch (IllegalArgumentException error) {
      say("bad-key", error.getMessage());
    }
    String beyond = ADDRESS.replace("127.0.0.1", "0.0.0.0");
    server().key(KEY).build().close();
    PalateClient.builder(beyond).key(KEY).keyWithoutTls().build().close();
    try {
      PalateClient.builder(beyond).key(KEY).build();
    } catch (IllegalStateException error) {
      say("plain-key", error.getMessage());
    }
  }

  static void faults(PalateClient client) throws Exception {
    var feeds = client.feeds();
    feeds.getFeed(feedOf("client").build());
    feeds.withDeadlineAfter(PATIENCE.multipliedBy(2)).getFeed(feedOf("call").build());
    client.items(feedOf("lazy").setPageSize(1).build()).iterator().next();
    say("refused-scroll", code(() -> client.items(feedOf("refused").setPageSize(501).build()).forEach(item -> {})));
    var reply = DataServiceGrpc.newFutureStub(client.channel()).recordEvents(clicks("lost")).get();
    say("lost", reply.getRecorded() + " " + reply.getRepeats());
    var large = feedOf("large").addAllExcludeItemIds(Collections.nCopies(4000, "x".repeat(500))).build();
    say("large", code(() -> feeds.getFeed(large)));
    for (String user : List.of("shed", "down")) {
      say(user, code(() -> feeds.getFeed(feedOf(user).build())));
    }
    say("stalled", code(() -> feeds.withDeadlineAfter(Duration.ofMillis(200)).getFeed(feedOf("stalled").build())));
    for (int n = 0; n < 40; n++) {
      say("flood", code(() -> feeds.getFeed(feedOf("flood").build())));
    }
  }

  static PalateClient.Builder server() {
    return PalateClient.builder(ADDRESS).timeout(PATIENCE);
  }

  static GetFeedRequest.Builder feedOf(String user) {
    return GetFeedRequest.newBuilder().setUserId(user);
  }

  static RecordEventsRequest clicks(String user) {
    var click = Event.newBuilder().setUserId(user).setItemId("unknown").setAction("click");
    return RecordEventsRequest.newBuilder().addEvents(click).build();
  }

  static String code(Runnable call) {
    try {
      call.run();
      return "OK";
    } catch (StatusRuntimeException error) {
      return error.getStatus().getCode().name();
    }
  }

  static void say(String label, Object result) {
    System.out.println(label + " " + result);
  }
}
