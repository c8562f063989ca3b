import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Usage: DebeziumDiscard PROPERTIES COUNT. Ends once the engine has handed over that many events.
 *
 * <p>They stay Kafka Connect records, which spares the engine turning them into JSON.
 */
public class DebeziumDiscard {
  public static void main(String[] arguments) throws Exception {
    Properties properties = new Properties();
    try (FileReader file = new FileReader(arguments[0])) {
      properties.load(file);
    }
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
