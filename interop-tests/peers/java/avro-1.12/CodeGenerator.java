package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.apache.avro.Protocol;
import org.apache.avro.compiler.specific.SpecificCompiler;

/** Runs Avro's code generator on a protocol, and loads a driver that uses the generated code. */
final class CodeGenerator {
  private CodeGenerator() {}

  static void addTo(Commands commands) {
    commands.add("generate", arguments -> generate(arguments, commands));
  }

  /** The driver is one source file of this package, with a static {@code addTo(Commands)}. */
  private static Object generate(JsonNode arguments, Commands commands) throws Exception {
    Path directory = Path.of(arguments.get("directory").asText());
    Protocol protocol = Protocol.parse(arguments.get("protocol").asText());
    new SpecificCompiler(protocol).compileToDestination(null, directory.toFile());
    try (Stream<Path> files = Files.walk(directory)) {
      compile(directory, files.filter(Files::isRegularFile).map(Path::toString).toList());
    }
    Path driver = Path.of(arguments.get("driver").asText());
    compile(directory, List.of("-Xlint:all,-path", "-Werror", driver.toString()));

    ClassLoader loader = new URLClassLoader(new URL[] {directory.toUri().toURL()});
    String name = "peer." + driver.getFileName().toString().replace(".java", "");
    return loader.loadClass(name).getMethod("addTo", Commands.class).invoke(null, commands);
  }

  private static void compile(Path directory, List<String> arguments) throws IOException {
    String classPath = System.getProperty("java.class.path") + File.pathSeparator + directory;
    Stream<String> options =
        Stream.of("-proc:none", "-encoding", "UTF-8", "-cp", classPath, "-d", directory.toString());
    String[] all = Stream.concat(options, arguments.stream()).toArray(String[]::new);
    if (ToolProvider.getSystemJavaCompiler().run(null, null, null, all) != 0) {
      throw new IOException("javac failed on " + arguments);
    }
  }
}
