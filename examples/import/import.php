<?php
// The import as an HTTP endpoint: PHP_CLI_SERVER_WORKERS=8 php -S 127.0.0.1:3000 import.php

// Sends a line at once. If jobd has hung up, as for a cancel, PHP ends the script here.
function send(array $line): void
{
    echo json_encode($line, JSON_THROW_ON_ERROR), "\n";
    flush();
}

// This stands for the real work.
function work(): void
{
    usleep((int) (1e6 * (float) (getenv()['PAGE_SECONDS'] ?? 1)));
}

function pages(string $document): array
{
    return file('inbox/' . basename($document), FILE_IGNORE_NEW_LINES);
}

function read_page(string $document, int $page): array
{
    work();
    $text = strtoupper(pages($document)[$page - 1]);
    if (str_contains($text, 'SMUDGE')) {
        return ['ok' => false, 'permanent' => true, 'error' => "page $page is unreadable"];
    }
    return ['ok' => true, 'result' => $text];
}

function split(string $document): array
{
    foreach (array_keys(pages($document)) as $index) {
        send(['spawn' => [['queue' => 'pages', 'payload' => ['document' => $document, 'page' => $index + 1]]]]);
    }
    return ['wait' => ['children' => []]];
}

function merge(string $out, array $results, int $indexed): array
{
    $lines = array_map(fn (array $child): string => "$child[result]\n", $results);
    $pages = count($lines);
    is_dir('out') or @mkdir('out');
    send(['log' => 'indexing from page ' . ($indexed + 1)]);
    for ($page = $indexed + 1; $page <= $pages; $page++) {
        work();
        file_put_contents("$out.$page", $lines[$page - 1]);
        send(['progress' => $page / $pages, 'note' => "page $page of $pages", 'state' => $page]);
    }
    file_put_contents("$out.draft", $lines);
    return ['wait' => ['signal' => 'approved', 'for' => '7d']];
}

function publish(string $out, string $document, mixed $approver): array
{
    copy("$out.draft", $out);
    return ['ok' => true, 'result' => ['document' => $document, 'approved_by' => $approver]];
}

function import(array $job): array
{
    $document = $job['payload'];
    $out = 'out/' . basename($document);
    return match ($job['resumed']['by'] ?? null) {
        null => split($document),
        'children' => merge($out, $job['resumed']['results'], $job['state'] ?? 0),
        'signal' => publish($out, $document, $job['resumed']['value']),
        'time' => ['ok' => false, 'permanent' => true, 'error' => 'nobody approved it within 7 days'],
    };
}

// A warning, such as for a missing file, has to fail the job. Buffering would hold the lines back.
set_error_handler(fn (int $level, string $message): bool => error_reporting() & $level ? throw new Exception($message) : true);
while (ob_get_level()) ob_end_flush();

// The status goes out with the first line, so a failure has to be an answer.
try {
    $job = json_decode(file_get_contents('php://input'), true, flags: JSON_THROW_ON_ERROR);
    send($job['queue'] === 'pages' ? read_page(...$job['payload']) : import($job));
} catch (Throwable $error) {
    send(['ok' => false, 'error' => $error->getMessage()]);
}
