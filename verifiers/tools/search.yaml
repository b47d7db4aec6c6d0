keywords: [search, web, lookup, query, internet, website, wikipedia, encyclopedia, paper, image, document]
fallback:
  result:
    query: &query = arg(["query", "q", "search_query", "keyword", "keywords", "topic", "term"], "solar power")
    total_results: = whole(12, 4000)
    top_result: &url = "https://example.com/pages/" ~ whole(10000, 99999)
tools:
  web_search:
    aliases: [search, search_web, internet_search, google_search]
    let: {query: *query}
    result:
      query: = query
      results:
        $repeat: &limit = number(["limit", "num_results", "max_results", "count"], 3)
        $item: {title: '= query ~ [" - an overview", " - common questions", " - latest developments", " - a practical guide"][index % 4]', url: *url}
  search_wikipedia:
    aliases: [wikipedia_search]
    let: {query: *query}
    result: {title: = query | title, url: *url, summary: '= "This article covers the background, development and significance of " ~ query ~ "."'}
  search_images:
    aliases: [image_search]
    result:
      query: *query
      images:
        $repeat: *limit
        $item: {url: '= "https://example.com/images/" ~ code("IMG") ~ ".jpg"', size: '= pick(["1920x1080", "1280x720", "800x600"])'}
  search_videos:
    aliases: [video_search]
    let: {query: *query}
    result:
      videos:
        $repeat: *limit
        $item: {title: '= query ~ " explained, part " ~ (index + 1)', minutes: '= whole(3, 40)', views: '= whole(900, 800000)', url: *url}
  search_papers:
    aliases: [search_academic_papers, search_arxiv]
    let: {query: *query}
    result:
      papers:
        $repeat: *limit
        $item: {title: '= ["A survey of ", "Rethinking ", "Open problems in "][index % 3] ~ query', year: '= number(["year"], whole(2015, 2023))', citations: '= whole(2, 600)', url: *url}
  search_jobs:
    aliases: [find_jobs, job_search]
    result:
      jobs:
        $repeat: *limit
        $item:
          title: = arg(["job_title", "title", "query", "keyword", "keywords"], "Data analyst")
          company: = pick(["Norvane", "Kelmora", "Brightloom", "Tessick"])
          location: = arg(["location", "city"], "Remote")
          salary_usd: = number(["min_salary"], 55000) + whole(0, 50) * 1000
  search_files:
    aliases: [search_documents, find_files]
    let: {query: *query}
    result:
      files:
        $repeat: *limit
        $item: {name: '= (query | lower | replace(" ", "_")) ~ "_" ~ (index + 1) ~ ".pdf"', size_kb: '= whole(20, 4000)', modified: = day(-2 - index * 9)}
