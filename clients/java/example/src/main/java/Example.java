import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import palate.client.PalateClient;
import palate.client.ScrollItem;
import palate.client.Tls;
import palate.v1.Condition;
import palate.v1.Filter;
import palate.v1.GetFeedRequest;
import palate.v1.RecordEventsRequest;
import palate.v1.UpsertItemsRequest;

/** Adds three films, scrolls a feed and likes its first item. The settings come from the environment. */
public class Example {
  public static void main(String[] args) throws IOException {
    try (PalateClient client = connect()) {
      var films = UpsertItemsRequest.newBuilder();
      for (String title : List.of("Alien", "Dune", "Solaris")) {
        films.addItemsBuilder().setItemId(title).setTitle(title).addCategories("example");
      }
      client.data().upsertItems(films.build());

      var request =
          GetFeedRequest.newBuilder()
              .setUserId("java-example")
              .setPageSize(2)
              .setExplain(true)
              .setFilter(Filter.newBuilder().setCategory(Condition.newBuilder().addOneOf("example")))
              .build();
      String action = "like";
      for (ScrollItem served : client.items(request)) {
        System.out.println(served.item().getTitle() + ": " + served.item().getReason().getText());
        var events = RecordEventsRequest.newBuilder();
        events
            .addEventsBuilder()
            .setUserId(request.getUserId())
            .setItemId(served.item().getItemId())
            .setAction(action)
            .setFeedId(served.feedId());
        client.data().recordEvents(events.build());
        action = "impression";
      }
    }
  }

  static PalateClient connect() throws IOException {
    String address = System.getenv().getOrDefault("PALATE_ADDRESS", "127.0.0.1:50051");
    var builder = PalateClient.builder(address).key(System.getenv("PALATE_KEY"));
    if (path("PALATE_CA") != null) {
      builder.credentials(Tls.create(path("PALATE_CA"), path("PALATE_CERTIFICATE"), path("PALATE_PRIVATE_KEY")));
    }
    return builder.build();
  }

  static Path path(String variable) {
    String value = System.getenv(variable);
    return value == null ? null : Path.of(value);
  }
}
