<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches Checkstyle, for ../lint. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>avro-ipc</groupId>
  <artifactId>linters</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>com.puppycrawl.tools</groupId>
      <artifactId>checkstyle</artifactId>
      <version>12.3.1</version>
    </dependency>
  </dependencies>
</project>
