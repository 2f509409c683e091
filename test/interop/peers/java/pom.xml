<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tensorgate</groupId>
  <artifactId>ndlist-tool</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>ai.djl</groupId>
      <artifactId>api</artifactId>
      <version>0.40.0</version>
    </dependency>
  </dependencies>
</project>
