import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.connect.storage.MemoryOffsetBackingStore;

/**
 * Usage: DebeziumDiscard PROPERTIES COUNT. Ends once the engine has handed over that many events.
 *
 * <p>They stay Kafka Connect records, which spares the engine turning them into JSON.
 */
public class DebeziumDiscard {
  private static String start;

  /** Gives a connector that has no offset yet the one in the property start.offset, if any. */
  public static class Offsets extends MemoryOffsetBackingStore {
    @Override
    public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> keys) {
      if (start != null) keys.forEach(key -> data.putIfAbsent(key, ByteBuffer.wrap(start.getBytes())));
      return super.get(keys);
    }

    @Override
    public Set<Map<String, Object>> connectorPartitions(String connector) {
      return Set.of();
    }
  }

  public static void main(String[] arguments) throws Exception {
    Properties properties = new Properties();
    try (FileReader file = new FileReader(arguments[0])) {
      properties.load(file);
    }
    start = properties.getProperty("start.offset");
    AtomicLong left = new AtomicLong(Long.parseLong(arguments[1]));
    DebeziumEngine.create(Connect.class)
        .using(properties)
        .using(
            (success, message, error) -> {
              System.err.println("the engine ended with " + left + " events left: " + message);
              Runtime.getRuntime().halt(1);
            })
        .notifying(
            (events, committer) -> {
              if (left.addAndGet(-events.size()) <= 0) Runtime.getRuntime().halt(0);
              if (!events.isEmpty()) committer.markProcessed(events.getLast());
              committer.markBatchFinished();
            })
        .build()
        .run();
  }
}
