// Checks an AsyncAPI document with the official parser. A warning counts as a failure.
const { Parser, DiagnosticSeverity, fromFile } = require("@asyncapi/parser");

fromFile(new Parser(), process.argv[2]).parse().then(({ document, diagnostics }) => {
  const problems = diagnostics.filter((d) => d.severity <= DiagnosticSeverity.Warning);
  for (const d of problems) console.error(`${d.path.join(".")}: ${d.message}`);
  if (!document || problems.length > 0) process.exit(1);
  console.log(`valid: ${document.channels().length} channels, ${document.allMessages().length} messages`);
});
