package peer;

import com.fasterxml.jackson.databind.JsonNode;
import interop.post.Counter;
import interop.post.Courier;
import interop.post.Lost;
import interop.post.Parcel;
import interop.post.PostOffice;
import interop.post.Size;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.avro.ipc.netty.NettyServer;
import org.apache.avro.ipc.netty.NettyTransceiver;
import org.apache.avro.ipc.specific.SpecificRequestor;
import org.apache.avro.ipc.specific.SpecificResponder;

/** Uses the classes that Avro's compiler makes of the Rust trait PostOffice, as an application. */
public final class PostOfficeDriver implements PostOffice {
  private final AtomicInteger rings = new AtomicInteger();

  /** Adds the commands {@code serve_post_office} and {@code visit_post_office}. */
  public static void addTo(Commands commands) {
    commands.add("serve_post_office", arguments -> serve());
    commands.add("visit_post_office", PostOfficeDriver::visit);
  }

  private static int serve() throws InterruptedException {
    SpecificResponder responder = new SpecificResponder(PostOffice.class, new PostOfficeDriver());
    return new NettyServer(responder, new InetSocketAddress("127.0.0.1", 0)).getPort();
  }

  /** Makes each kind of call, and reports what came back. */
  private static Map<String, Object> visit(JsonNode arguments) throws Exception {
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", arguments.get("port").asInt());
    PostOffice office =
        SpecificRequestor.getClient(PostOffice.class, new NettyTransceiver(address));
    office.ring(3);
    Parcel parcel = office.redirect(parcel(), Counter.newBuilder().setNumber(4).build());
    long lostId = 0;
    try {
      office.track(404);
    } catch (Lost lost) {
      lostId = lost.getId();
    }
    JsonNode redirected = Commands.JSON.readTree(parcel.toString());
    return Map.of("redirected", redirected, "lost", lostId, "rings", office.rings());
  }

  /** Leaves {@code copies} to the default that the Rust type declares. */
  private static Parcel parcel() {
    return Parcel.newBuilder()
        .setId(1)
        .setNote(null)
        .setSize(Size.LARGE)
        .setWeights(List.of(0.5, 2.0))
        .setLabels(Map.of("fragile", true))
        .setContents(ByteBuffer.wrap(new byte[] {0, -1}))
        .setRoute(Courier.newBuilder().setStreetName("Rue Cler").build())
        .build();
  }

  @Override
  public Parcel redirect(Parcel parcel, Object route) {
    parcel.setRoute(route);
    parcel.setNote("redirected");
    return parcel;
  }

  @Override
  public Parcel track(long id) throws Lost {
    if (id != 1) {
      throw Lost.newBuilder().setId(id).build();
    }
    return parcel();
  }

  @Override
  public void ring(int times) {
    rings.addAndGet(times);
  }

  @Override
  public int rings() {
    return rings.get();
  }
}
