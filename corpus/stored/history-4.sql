PRAGMA foreign_keys = OFF;
PRAGMA application_id = 1396864359;
PRAGMA user_version = 4;
BEGIN TRANSACTION;
CREATE TABLE bugs (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    fixed INTEGER NOT NULL DEFAULT 0,
    muted INTEGER NOT NULL DEFAULT 0,
    url TEXT,
    first_night INTEGER NOT NULL REFERENCES nights,
    last_night INTEGER NOT NULL REFERENCES nights,
    merged_into TEXT REFERENCES bugs,
    stack TEXT NOT NULL DEFAULT '',
    -- JSON: the reproducer, the report and the bisection.
    follow_up TEXT NOT NULL DEFAULT '{}'
, unreported TEXT);
INSERT INTO "bugs" VALUES('f2453583','Assertion in glslang::TIntermediate::addShapeConversion at Intermediate.cpp:1247',0,1,NULL,1,1,NULL,'glslang::TIntermediate::addShapeConversion
glslang::TIntermediate::addUniShapeConversion
glslang::TIntermediate::addAssign
glslang::HlslParseContext::handleAssign
glslang::HlslGrammar::acceptAssignmentExpression
glslang::HlslGrammar::acceptExpression
glslang::HlslGrammar::acceptSimpleStatement
glslang::HlslGrammar::acceptStatement
glslang::HlslGrammar::acceptCompoundStatement
glslang::HlslGrammar::acceptFunctionBody
glslang::HlslGrammar::acceptFunctionDefinition
glslang::HlslGrammar::acceptDeclaration','{"reproducer":"void main(uint p0 : SV_GroupIndex) {\n  int2x3 v0 = p0;\n}\n","report":"# glslang: Assertion in glslang::TIntermediate::addShapeConversion at Intermediate.cpp:1247\n\n## Compiler\n\n```text\nglslang 16.6.0 and later commits, at e1b562a\n(built with assertions)\n```\n\n## Command\n\n```sh\nglslang -D -V -S comp -e main --auto-map-bindings --auto-map-locations --target-env vulkan1.1 -Od repro.hlsl -o out.spv\n```\n\n## repro.hlsl\n\n```hlsl\nvoid main(uint p0 : SV_GroupIndex) {\n  int2x3 v0 = p0;\n}\n```\n\n## Output\n\n```text\nshaderbug: Intermediate.cpp:1247: glslang::TIntermTyped* glslang::TIntermediate::addShapeConversion(const glslang::TType&, glslang::TIntermTyped*): Assertion `0'' failed.\n(killed by SIGABRT)\n```\n\n## Stack\n\n```text\nglslang::TIntermediate::addShapeConversion\nglslang::TIntermediate::addUniShapeConversion\nglslang::TIntermediate::addAssign\nglslang::HlslParseContext::handleAssign\nglslang::HlslParseContext::executeInitializer\nglslang::HlslParseContext::declareVariable\nglslang::HlslGrammar::acceptDeclaration\nglslang::HlslGrammar::acceptSimpleStatement\nglslang::HlslGrammar::acceptStatement\nglslang::HlslGrammar::acceptCompoundStatement\nglslang::HlslGrammar::acceptFunctionBody\nglslang::HlslGrammar::acceptFunctionDefinition\n```\n","warning":null,"verdict":{"status":"safe","text":["shaderbug-out/groups/f2453583/share passed the audit, and is safe to post"],"read":[],"masked":[]},"trouble":null,"causes":[{"ingredients":["matrix"],"folder":"groups/f2453583","members":["shaders/Ends.hlsl"],"reproducer":"void main(uint p0 : SV_GroupIndex) {\n  int2x3 v0 = p0;\n}\n","report":"# glslang: Assertion in glslang::TIntermediate::addShapeConversion at Intermediate.cpp:1247\n\n## Compiler\n\n```text\nglslang 16.6.0 and later commits, at e1b562a\n(built with assertions)\n```\n\n## Command\n\n```sh\nglslang -D -V -S comp -e main --auto-map-bindings --auto-map-locations --target-env vulkan1.1 -Od repro.hlsl -o out.spv\n```\n\n## repro.hlsl\n\n```hlsl\nvoid main(uint p0 : SV_GroupIndex) {\n  int2x3 v0 = p0;\n}\n```\n\n## Output\n\n```text\nshaderbug: Intermediate.cpp:1247: glslang::TIntermTyped* glslang::TIntermediate::addShapeConversion(const glslang::TType&, glslang::TIntermTyped*): Assertion `0'' failed.\n(killed by SIGABRT)\n```\n\n## Stack\n\n```text\nglslang::TIntermediate::addShapeConversion\nglslang::TIntermediate::addUniShapeConversion\nglslang::TIntermediate::addAssign\nglslang::HlslParseContext::handleAssign\nglslang::HlslParseContext::executeInitializer\nglslang::HlslParseContext::declareVariable\nglslang::HlslGrammar::acceptDeclaration\nglslang::HlslGrammar::acceptSimpleStatement\nglslang::HlslGrammar::acceptStatement\nglslang::HlslGrammar::acceptCompoundStatement\nglslang::HlslGrammar::acceptFunctionBody\nglslang::HlslGrammar::acceptFunctionDefinition\n```\n","warning":null,"verdict":{"status":"safe","text":["shaderbug-out/groups/f2453583/share passed the audit, and is safe to post"],"read":[],"masked":[]},"trouble":null}],"unchecked_members":[],"checked_commands":{"shaderbug compile shaders/Ends.hlsl -T cs_6_0":0},"reductions":1,"bisection":null,"culprit":null}',NULL);
INSERT INTO "bugs" VALUES('58fd39e0','Invalid output: AtomicIAdd: expected Value to be of type Result Type',0,0,'https://example.org/issues/7',1,1,NULL,'','{"reproducer":"RWByteAddressBuffer buf0;\n\nvoid main() {\n  uint v0;\n  buf0.InterlockedAdd(0, 1, v0);\n}\n","report":"# glslang: Invalid output: AtomicIAdd: expected Value to be of type Result Type\n\n## Compiler\n\n```text\nglslang 16.6.0 and later commits, at e1b562a\nSPIRV-Tools v2025.3, at 33e02568\n(built with assertions)\n```\n\n## Command\n\n```sh\nglslang -D -V -S comp -e main --auto-map-bindings --auto-map-locations --target-env vulkan1.1 -Od repro.hlsl -o out.spv && spirv-val --target-env vulkan1.1 --scalar-block-layout --before-hlsl-legalization out.spv\n```\n\n## repro.hlsl\n\n```hlsl\nRWByteAddressBuffer buf0;\n\nvoid main() {\n  uint v0;\n  buf0.InterlockedAdd(0, 1, v0);\n}\n```\n\n## Output\n\n```text\nfatal error: generated SPIR-V is invalid: AtomicIAdd: expected Value to be of type Result Type\n  %24 = OpAtomicIAdd %uint %20 %uint_1 %uint_0 %int_1\n(exit status 1)\n```\n","warning":null,"verdict":{"status":"safe","text":["shaderbug-out/groups/58fd39e0/share passed the audit, and is safe to post"],"read":[],"masked":[]},"trouble":null,"causes":[{"ingredients":["InterlockedAdd"],"folder":"groups/58fd39e0","members":["shaders/BinsA.hlsl","shaders/BinsB.hlsl","shaders/BinsC.hlsl"],"reproducer":"RWByteAddressBuffer buf0;\n\nvoid main() {\n  uint v0;\n  buf0.InterlockedAdd(0, 1, v0);\n}\n","report":"# glslang: Invalid output: AtomicIAdd: expected Value to be of type Result Type\n\n## Compiler\n\n```text\nglslang 16.6.0 and later commits, at e1b562a\nSPIRV-Tools v2025.3, at 33e02568\n(built with assertions)\n```\n\n## Command\n\n```sh\nglslang -D -V -S comp -e main --auto-map-bindings --auto-map-locations --target-env vulkan1.1 -Od repro.hlsl -o out.spv && spirv-val --target-env vulkan1.1 --scalar-block-layout --before-hlsl-legalization out.spv\n```\n\n## repro.hlsl\n\n```hlsl\nRWByteAddressBuffer buf0;\n\nvoid main() {\n  uint v0;\n  buf0.InterlockedAdd(0, 1, v0);\n}\n```\n\n## Output\n\n```text\nfatal error: generated SPIR-V is invalid: AtomicIAdd: expected Value to be of type Result Type\n  %24 = OpAtomicIAdd %uint %20 %uint_1 %uint_0 %int_1\n(exit status 1)\n```\n","warning":null,"verdict":{"status":"safe","text":["shaderbug-out/groups/58fd39e0/share passed the audit, and is safe to post"],"read":[],"masked":[]},"trouble":null}],"unchecked_members":[],"checked_commands":{"shaderbug compile shaders/BinsA.hlsl -T cs_6_0":0,"shaderbug compile shaders/BinsB.hlsl -T cs_6_0":0,"shaderbug compile shaders/BinsC.hlsl -T cs_6_0":0},"reductions":1,"bisection":null,"culprit":null}',NULL);
INSERT INTO "bugs" VALUES('551a1236','Invalid output: AtomicIAdd: expected Value to be of type Result Type',0,0,NULL,1,1,NULL,'','{}',NULL);
CREATE TABLE commands (
    command TEXT PRIMARY KEY,
    compiled INTEGER NOT NULL,
    good_night INTEGER REFERENCES nights
, failed INTEGER NOT NULL DEFAULT 0);
INSERT INTO "commands" VALUES('shaderbug compile shaders/BinsA.hlsl -T cs_6_0',0,NULL,1);
INSERT INTO "commands" VALUES('shaderbug compile shaders/Ends.hlsl -T cs_6_0',0,NULL,1);
INSERT INTO "commands" VALUES('shaderbug compile shaders/BinsC.hlsl -T cs_6_0',0,NULL,1);
INSERT INTO "commands" VALUES('shaderbug compile shaders/Fine.hlsl -T cs_6_0',1,1,0);
INSERT INTO "commands" VALUES('shaderbug compile shaders/Wrong.hlsl -T cs_6_0',0,NULL,0);
INSERT INTO "commands" VALUES('shaderbug compile shaders/BinsB.hlsl -T cs_6_0',0,NULL,1);
CREATE TABLE members (
    bug TEXT NOT NULL REFERENCES bugs,
    command TEXT NOT NULL,
    input TEXT NOT NULL,
    digest TEXT NOT NULL,
    build TEXT NOT NULL,
    showing INTEGER NOT NULL, witnesses TEXT NOT NULL DEFAULT '[]',
    PRIMARY KEY (bug, command)
);
INSERT INTO "members" VALUES('f2453583','shaderbug compile shaders/Ends.hlsl -T cs_6_0','shaders/Ends.hlsl','600de4eb401e7132','shaderbug 0.1.0',1,'[{"conditions":{"criteria":"","is_script":false,"programs":[{"word":"shaderbug","path":"/usr/local/bin/shaderbug"}]},"flakiness":{"hits":1,"misses":0},"passes":0,"night":1}]');
INSERT INTO "members" VALUES('58fd39e0','shaderbug compile shaders/BinsA.hlsl -T cs_6_0','shaders/BinsA.hlsl','2356dae0ca372829','shaderbug 0.1.0',1,'[{"conditions":{"criteria":"","is_script":false,"programs":[{"word":"shaderbug","path":"/usr/local/bin/shaderbug"}]},"flakiness":{"hits":1,"misses":0},"passes":0,"night":1}]');
INSERT INTO "members" VALUES('58fd39e0','shaderbug compile shaders/BinsB.hlsl -T cs_6_0','shaders/BinsB.hlsl','2356dae0ca372829','shaderbug 0.1.0',1,'[{"conditions":{"criteria":"","is_script":false,"programs":[{"word":"shaderbug","path":"/usr/local/bin/shaderbug"}]},"flakiness":{"hits":1,"misses":0},"passes":0,"night":1}]');
INSERT INTO "members" VALUES('551a1236','shaderbug compile shaders/BinsC.hlsl -T cs_6_0','shaders/BinsC.hlsl','2356dae0ca372829','shaderbug 0.1.0',1,'[{"conditions":{"criteria":"","is_script":false,"programs":[{"word":"shaderbug","path":"/usr/local/bin/shaderbug"}]},"flakiness":{"hits":1,"misses":0},"passes":0,"night":1}]');
CREATE TABLE nights (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    compiler TEXT NOT NULL,
    revision TEXT
, runs TEXT NOT NULL DEFAULT '', finished INTEGER NOT NULL DEFAULT 1);
INSERT INTO "nights" VALUES(1,'2026-12-31T17:07:43Z','shaderbug 0.1.0',NULL,'fa24a1c2c6f8d9b5',1);
CREATE TABLE outcomes (
    command TEXT NOT NULL,
    conditions TEXT NOT NULL,
    compiled INTEGER NOT NULL,
    PRIMARY KEY (command, conditions)
);
INSERT INTO "outcomes" VALUES('shaderbug compile shaders/BinsA.hlsl -T cs_6_0','shaderbug ',0);
INSERT INTO "outcomes" VALUES('shaderbug compile shaders/BinsB.hlsl -T cs_6_0','shaderbug ',0);
INSERT INTO "outcomes" VALUES('shaderbug compile shaders/BinsC.hlsl -T cs_6_0','shaderbug ',0);
INSERT INTO "outcomes" VALUES('shaderbug compile shaders/Ends.hlsl -T cs_6_0','shaderbug ',0);
INSERT INTO "outcomes" VALUES('shaderbug compile shaders/Fine.hlsl -T cs_6_0','shaderbug ',1);
INSERT INTO "outcomes" VALUES('shaderbug compile shaders/Wrong.hlsl -T cs_6_0','shaderbug ',0);
CREATE TABLE reproduced (id TEXT PRIMARY KEY);
CREATE TABLE sightings (
    bug TEXT NOT NULL REFERENCES bugs,
    night INTEGER NOT NULL REFERENCES nights,
    shaders INTEGER NOT NULL,
    PRIMARY KEY (bug, night)
);
INSERT INTO "sightings" VALUES('f2453583',1,1);
INSERT INTO "sightings" VALUES('58fd39e0',1,3);
CREATE TABLE signatures (
    bug TEXT NOT NULL REFERENCES bugs,
    build TEXT NOT NULL,
    signature TEXT NOT NULL,
    night INTEGER NOT NULL REFERENCES nights,
    PRIMARY KEY (bug, build, signature)
);
INSERT INTO "signatures" VALUES('f2453583','shaderbug 0.1.0','{"kind":"assertion","message":"0","pass":null,"frames":["glslang::TIntermediate::addShapeConversion","glslang::TIntermediate::addUniShapeConversion","glslang::TIntermediate::addAssign","glslang::HlslParseContext::handleAssign","glslang::HlslGrammar::acceptAssignmentExpression","glslang::HlslGrammar::acceptExpression","glslang::HlslGrammar::acceptSimpleStatement","glslang::HlslGrammar::acceptStatement","glslang::HlslGrammar::acceptCompoundStatement","glslang::HlslGrammar::acceptFunctionBody","glslang::HlslGrammar::acceptFunctionDefinition","glslang::HlslGrammar::acceptDeclaration"],"site":null,"location":"Intermediate.cpp:1247","function":null}',1);
INSERT INTO "signatures" VALUES('58fd39e0','shaderbug 0.1.0','{"kind":"invalid","message":"AtomicIAdd: expected Value to be of type Result Type","pass":null,"frames":[],"site":null,"location":null,"function":null}',1);
INSERT INTO "signatures" VALUES('551a1236','shaderbug 0.1.0','{"kind":"invalid","message":"AtomicIAdd: expected Value to be of type Result Type","pass":null,"frames":[],"site":null,"location":null,"function":null}',1);
CREATE TABLE splits (
    source TEXT NOT NULL REFERENCES bugs,
    input TEXT NOT NULL,
    target TEXT NOT NULL REFERENCES bugs,
    PRIMARY KEY (source, input)
);
INSERT INTO "splits" VALUES('58fd39e0','shaders/BinsC.hlsl','551a1236');
COMMIT;
